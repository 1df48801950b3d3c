package gateway

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/registry"
	"github.com/berth/berth/internal/tenant"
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

	// Tools are the URLs of the named agents' tools, which any tenant's sandbox may reach on a private network.
	Tools []string
	// Refused, if set, is told of each connection that a sandbox is denied.
	Refused func(owner Owner, reason string)

	// Resolve and Dial default to the system's.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// A Credential is a header that the gateway adds to requests for one server.
// A sandbox asks for that server in plain HTTP, and never sees the header.
type Credential struct {
	URL           *url.URL // its scheme, host and port count
	Header, Value string
	RootCAs       *x509.CertPool // nil is the system's
	Tenants       []string       // that it is for besides the operator's; "*" is all

	readOnly bool // It is a registry's, which every sandbox gets, and must not publish with.
}

func (c Credential) isFor(tenantID, method string) bool {
	if c.readOnly {
		return method == http.MethodGet || method == http.MethodHead
	}
	return tenantID == tenant.Operator || slices.Contains(c.Tenants, tenantID) || slices.Contains(c.Tenants, "*")
}

// BasicAuth returns the value of an Authorization header.
func BasicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// targetOf returns the host and port that u leads to.
func targetOf(u *url.URL) (pattern, bool) {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	p, ok := parsePattern(net.JoinHostPort(u.Hostname(), port))
	return p, ok && !strings.Contains(p.host, "*")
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
			e.Credentials = append(e.Credentials, Credential{URL: u, Header: "Authorization", Value: BasicAuth(u.User.Username(), password), readOnly: true})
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

// Reach stands for all that a sandbox with a policy can connect to.
func (g *Gateway) Reach(p Policy) any {
	return []any{g.egress.orDefault(p), g.egress.Ceiling, g.Env(p, nil)}
}

func (p Policy) String() string { return cmp.Or(strings.Join(p, ", "), None) }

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

// credentials returns those for a plain HTTP request for u.
func (e *egress) credentials(p Policy, u *url.URL) (list []*Credential) {
	for _, c := range e.Credentials {
		if target, _ := targetOf(c.URL); strings.EqualFold(u.Host, c.URL.Host) && e.trusts(p, target) {
			list = append(list, &c)
		}
	}
	return list
}

// credential returns the one for a request, or nil. If none is for its tenant, the first still says how to reach the server.
func (r *route) credential(req *http.Request) *Credential {
	list := r.egress.credentials(r.Policy, req.URL)
	if len(list) == 0 {
		return nil
	}
	return list[max(0, slices.IndexFunc(list, func(c *Credential) bool { return c.isFor(r.tenant, req.Method) }))]
}

// A denial is a connection that the policy forbids. It is worded for the agent and the client alike.
type denial string

func (d denial) Error() string { return string(d) }

// dial connects to target if p allows it.
func (e *egress) dial(ctx context.Context, p Policy, target pattern) (net.Conn, error) {
	if !e.allows(p, target) {
		return nil, denial(fmt.Sprintf("The network policy (%s) does not allow %s.", p, target))
	}
	trusted := e.trusts(p, target)
	return e.connect(ctx, target, func(a netip.Addr) bool { return trusted || isPublic(a) && !isOwn(a) })
}

// connect connects to one of target's addresses that is permitted. It dials the
// very addresses that it has checked, so a name cannot change its answer in between.
func (e *egress) connect(ctx context.Context, target pattern, permitted func(netip.Addr) bool) (net.Conn, error) {
	if !e.allows(e.Ceiling, target) { // A stored or default policy may go past it.
		return nil, denial(fmt.Sprintf("The server's network ceiling (%s) does not allow %s.", e.Ceiling, target))
	}
	addr, err := netip.ParseAddr(target.host)
	addrs := []netip.Addr{addr}
	if err != nil {
		if addrs, err = e.Resolve(ctx, target.host); err != nil {
			return nil, fmt.Errorf("the name %s does not resolve", target.host) // The cause names the host's DNS server.
		}
	}
	if addrs = slices.DeleteFunc(addrs, func(a netip.Addr) bool { return !permitted(a) }); len(addrs) == 0 {
		return nil, denial(fmt.Sprintf("%s has a loopback, private or link-local address. It is allowed only if both the operator and the policy list it.", target))
	}
	port := netip.MustParseAddrPort("0.0.0.0:" + target.port).Port()
	err = errors.New("it has no address")
	for _, addr := range addrs[:min(len(addrs), 4)] {
		var conn net.Conn
		if conn, err = e.Dial(ctx, netip.AddrPortFrom(addr.Unmap(), port)); err == nil {
			return conn, nil
		}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return nil, fmt.Errorf("cannot connect to %s: %w", target, err)
}
