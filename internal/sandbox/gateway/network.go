package gateway

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
)

// Network is the operator's settings for what lies beyond the model.
type Network struct {
	Default Policy // for a sandbox that has none; nil is Packages, if the ceiling allows
	Ceiling Policy // the most that a request may ask for; nil is Public
	// Listed holds the operator's other policies. A host that the operator has
	// listed anywhere, or that is a registry, may have a private address.
	Listed      []Policy
	Credentials []Credential
	Registries  registry.Settings
	// RegistryTenants get the passwords in the registries' URLs, as a [Credential]'s Tenants do.
	RegistryTenants []string

	// Tools are the URLs of the named agents' tools, which any tenant's sandbox may reach on a private network.
	Tools []string
	// Refused, if set, is told of each connection that a sandbox is denied.
	Refused func(owner Owner, reason string)

	// Resolve and Dial default to the system's.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// egress is a Network, made ready to judge connections.
type egress struct {
	Network
	registries patterns
	listed     patterns
	tools      patterns
}

func newEgress(n Network) *egress {
	if n.Ceiling == nil {
		n.Ceiling = Policy{Public}
	}
	if n.Default == nil {
		n.Default = Policy{Packages}
	}
	if n.Resolve == nil {
		n.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if n.Dial == nil {
		n.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", to.String())
		}
	}
	e := &egress{Network: n}
	for _, u := range n.Registries.URLs {
		target, ok := targetOf(u)
		if !ok {
			continue
		}
		if e.registries = append(e.registries, target); u.Port() == "" { // Mirrors redirect from one scheme to the other.
			e.registries = append(e.registries, pattern{target.host, "443"}, pattern{target.host, "80"})
		}
		if password, _ := u.User.Password(); u.User != nil {
			e.Credentials = append(e.Credentials, Credential{
				URL: u, Header: "Authorization", Value: BasicAuth(u.User.Username(), password), Tenants: n.RegistryTenants, readOnly: true,
			})
		}
	}
	e.listed = slices.Concat(e.registries, n.Default.hosts(), n.Ceiling.hosts(), slices.Concat(n.Listed...).hosts())
	for _, c := range e.Credentials {
		target, _ := targetOf(c.URL)
		e.listed = append(e.listed, target)
	}
	for _, address := range n.Tools {
		if target, ok := parseTarget(address); ok {
			e.tools = append(e.tools, target)
		}
	}
	return e
}

// CheckPolicy reports a policy that is malformed, or asks for more than the ceiling.
func (g *Gateway) CheckPolicy(p Policy) error {
	if err := p.Check(); err != nil {
		return err
	}
	e := g.egress
	if slices.Contains(e.Ceiling, Public) {
		return nil
	}
	for _, entry := range p {
		hosts := Policy{entry}.hosts()
		if entry != None && !slices.Contains(e.Ceiling, entry) && (hosts == nil || !e.names(e.Ceiling, hosts[0])) {
			return fault.Forbidden.New("network_not_allowed", "network: %q is more than this server allows, which is: %s.", entry, e.Ceiling)
		}
	}
	return nil
}

// Web says which of a CLI's web tools a policy allows.
type Web struct {
	Fetch  bool // from the sandbox, and so only where the policy leads
	Search bool // at the provider, which reaches any public host
}

// Web returns the web tools for a sandbox with a policy.
func (g *Gateway) Web(p Policy) Web {
	p = g.egress.orDefault(p)
	return Web{Fetch: p.String() != None, Search: slices.Contains(p, Public) && slices.Contains(g.egress.Ceiling, Public)}
}

// Reach stands for all that a sandbox with a policy can connect to, in the key of a cached build.
func (g *Gateway) Reach(p Policy) any {
	return []any{g.egress.orDefault(p), g.egress.Ceiling, g.Env(p, nil)}
}

func (e *egress) orDefault(p Policy) Policy {
	if p == nil {
		return e.Default
	}
	return p
}

// names reports whether p allows target by name, and not merely as public.
func (e *egress) names(p Policy, target pattern) bool {
	return p.hosts().cover(target) || slices.Contains(p, Packages) && e.registries.cover(target)
}

func (e *egress) allows(p Policy, target pattern) bool {
	return slices.Contains(p, Public) || e.names(p, target)
}

// trusts reports whether target may have a private address, and get credentials.
// Public takes in the registries, or it would be less than Packages.
func (e *egress) trusts(p Policy, target pattern) bool {
	return e.names(p, target) && e.listed.cover(target) || e.allows(p, target) && e.registries.cover(target)
}
