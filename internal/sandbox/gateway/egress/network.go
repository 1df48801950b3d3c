// Package egress decides which hosts a sandbox may reach, and is its proxy to them. It adds credentials on the way.
package egress

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
)

// Config is the operator's settings for all outbound traffic other than model calls.
type Config struct {
	Default Policy // for a sandbox that has none; nil is Packages, if the ceiling allows
	Ceiling Policy // the most that a request may ask for; nil is Public
	// Listed holds the operator's other policies, until [Network.List] replaces them. A host that the operator has
	// listed anywhere, or that is a registry, may have a private address.
	Listed      []Policy
	Credentials []OperatorCredential
	Registries  registry.Settings
	// RegistryTenants get the passwords in the registries' URLs, as an [OperatorCredential]'s Tenants do.
	RegistryTenants []string

	// Refused, if set, is called for each connection that a sandbox is denied.
	Refused func(owner Owner, reason string)

	// Upstream, if set, returns the operator's own proxy for a URL, or nil to connect directly.
	Upstream func(*url.URL) (*url.URL, error)

	// Resolve and Dial default to the system's.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// A Network applies the operator's settings to the connections of all sandboxes.
type Network struct {
	Config
	registries patterns
	configured patterns // the hosts that Config lists
	hosts      atomic.Pointer[operatorHosts]
	authority  func() (*authority, error)
	roots      func() *x509.CertPool // that the machine's tools trust; nil is the system's
}

// New returns the network that c describes.
func New(c Config) *Network {
	if c.Ceiling == nil {
		c.Ceiling = Policy{Public}
	}
	if c.Default == nil {
		c.Default = Policy{Packages}
	}
	if c.Resolve == nil {
		c.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if c.Dial == nil {
		c.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", to.String())
		}
	}
	n := &Network{Config: c, authority: sync.OnceValues(newAuthority), roots: sync.OnceValue(func() *x509.CertPool {
		if pool := x509.NewCertPool(); pool.AppendCertsFromPEM(c.Registries.CABundle) {
			return pool
		}
		return nil
	})}
	for _, u := range c.Registries.URLs {
		target, ok := targetOf(u)
		if !ok {
			continue
		}
		if n.registries = append(n.registries, target); u.Port() == "" { // Mirrors redirect from one scheme to the other.
			n.registries = append(n.registries, pattern{target.host, "443"}, pattern{target.host, "80"})
		}
		_, passwords := FromUserinfo(u)
		for _, credential := range passwords {
			n.Credentials = append(n.Credentials, OperatorCredential{Credential: credential, Tenants: c.RegistryTenants})
		}
	}
	n.configured = slices.Concat(n.registries, c.Default.hosts(), c.Ceiling.hosts())
	for _, credential := range n.Credentials {
		n.configured = append(n.configured, credential.target())
	}
	n.List(c.Listed, nil)
	return n
}

// operatorHosts are the hosts that may have a private address.
type operatorHosts struct {
	listed patterns // the registries, and all that the operator has listed anywhere
	tools  patterns // for any tenant's tools
}

// List replaces [Config.Listed], and the URLs of the operator's tools, which any tenant's sandbox may reach on a private network.
func (n *Network) List(policies []Policy, toolURLs []string) {
	hosts := &operatorHosts{listed: slices.Concat(n.configured, slices.Concat(policies...).hosts())}
	for _, address := range toolURLs {
		if target, ok := parseTarget(address); ok {
			hosts.tools = append(hosts.tools, target)
		}
	}
	n.hosts.Store(hosts)
}

// CheckPolicy reports a policy that is malformed, or asks for more than the ceiling.
func (n *Network) CheckPolicy(p Policy) error {
	if err := p.Check(); err != nil {
		return err
	}
	if slices.Contains(n.Ceiling, Public) {
		return nil
	}
	for _, entry := range p {
		hosts := Policy{entry}.hosts()
		if entry != None && !strings.HasPrefix(entry, Except) && !slices.Contains(n.Ceiling, entry) && (hosts == nil || !n.names(n.Ceiling, hosts[0])) {
			return fault.Forbidden.New("network_not_allowed", "network: %q is more than this server allows, which is: %s.", entry, n.Ceiling)
		}
	}
	return nil
}

// Web says which of a CLI's web tools a policy allows.
type Web struct {
	Fetch  bool // runs in the sandbox, so the policy applies
	Search bool // runs at the provider, and reaches any public host
}

// Web returns the web tools for a sandbox with a policy.
func (n *Network) Web(p Policy) Web {
	p = n.orDefault(p)
	return Web{Fetch: p.String() != None, Search: slices.Contains(p, Public) && slices.Contains(n.Ceiling, Public)}
}

// Reach returns a value that identifies what a sandbox with policy p can connect to, for use in a build's cache key.
func (n *Network) Reach(p Policy) any {
	return []any{n.orDefault(p), n.Ceiling, n.Env(Access{Policy: p}, nil)}
}

func (n *Network) orDefault(p Policy) Policy {
	if p == nil {
		return n.Default
	}
	return p
}

// names reports whether p allows target by name, and not merely as public.
func (n *Network) names(p Policy, target pattern) bool {
	return p.hosts().cover(target) || slices.Contains(p, Packages) && n.registries.cover(target)
}

func (n *Network) allows(p Policy, target pattern) bool {
	return slices.Contains(p, Public) || n.names(p, target)
}

// allowsSome is allows for a target that may have no port, and then stands for any.
func (n *Network) allowsSome(p Policy, target pattern) bool {
	overlaps := func(listed pattern) bool { return listed.overlaps(target) }
	return slices.Contains(p, Public) || slices.ContainsFunc(p.hosts(), overlaps) || slices.Contains(p, Packages) && slices.ContainsFunc(n.registries, overlaps)
}

// trusts reports whether target may have a private address, and get credentials. Public includes the registries, so that it covers Packages.
func (n *Network) trusts(p Policy, target pattern) bool {
	return n.names(p, target) && n.hosts.Load().listed.cover(target) || n.allows(p, target) && n.registries.cover(target)
}
