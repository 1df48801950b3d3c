package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/berth/berth/internal/base/fault"
)

// Access is all that a sandbox may reach besides the model.
type Access struct {
	Policy Policy
	// Also, if set, is a URL whose host and port are allowed too: an outside relay, or a sandbox's source.
	Also string
	// Servers are reached below [ServersPath], and in no other way.
	Servers map[string]Server

	Credentials []Credential
	// Renewed, if set, returns what Credentials have become. It is asked before each use of them.
	Renewed func(context.Context) []Credential

	Rules []Rule
	// MayGainRules says that rules may come while a program runs, so it must trust the gateway's certificates from its start.
	MayGainRules bool
}

// A Server is an MCP server on HTTP, with headers that the sandbox never sees.
type Server struct {
	URL     string
	Headers map[string]string
}

// CheckAccess reports access that is malformed, or asks for more than the ceiling.
func (n *Network) CheckAccess(a Access) error {
	addresses := []string{a.Also}
	for _, server := range a.Servers {
		addresses = append(addresses, server.URL)
	}
	for _, address := range addresses {
		switch target, ok := parseTarget(address); {
		case address == "":
		case !ok:
			return fault.BadRequest("A URL has a host or port that is not valid.")
		case !n.allows(n.Ceiling, target):
			return fault.Forbidden.New("network_not_allowed", "%s is more than this server allows, which is: %s.", target, n.Ceiling)
		}
	}
	return cmp.Or(n.CheckPolicy(a.Policy), n.checkCredentials(a.Credentials), checkRules(a.Rules))
}

// A route is a proxy's outbound connections under one [Access].
type route struct {
	Access  // without its secrets, which change with no effect on connections
	tenant  string
	network *Network
	ctx     context.Context // ends when the access does
	cancel  context.CancelFunc
	tools   *transport // for requests to Access.Servers
	regexps regexps

	secrets        atomic.Pointer[Access] // whole, for its credentials and its rules' headers
	serverFailures sync.Map               // error text, by server name

	mu         sync.Mutex
	transports map[*x509.CertPool]*transport // per route, since pooled connections were checked against this access only
}

func (n *Network) newRoute(tenantID string, a Access) *route {
	r := &route{Access: a.reach(n), tenant: tenantID, network: n, regexps: compile(a.Rules), transports: make(map[*x509.CertPool]*transport)}
	r.tools = n.newTransport(r.checkTool, nil)
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.secrets.Store(&a)
	return r
}

// reach returns the part of an access that says where it may connect, and which connections the gateway looks into.
func (a Access) reach(n *Network) Access {
	reach := Access{Policy: n.orDefault(a.Policy), Also: a.Also, Servers: a.Servers}
	for _, rule := range a.Rules {
		rule.Headers = nil
		reach.Rules = append(reach.Rules, rule)
	}
	return reach
}

func (r *route) credentials(ctx context.Context) []Credential {
	a := r.secrets.Load()
	if a.Renewed != nil {
		return a.Renewed(ctx)
	}
	return a.Credentials
}

// SetAccess says where the sandbox may connect. A change of more than the credentials and the rules' headers closes its connections.
func (p *Proxy) SetAccess(a Access) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.route != nil {
		if reflect.DeepEqual(p.route.Access, a.reach(p.network)) {
			p.route.secrets.Store(&a)
			return
		}
		p.route.close()
	}
	p.route = p.network.newRoute(p.owner.Tenant, a)
}

func (p *Proxy) currentRoute() *route {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.route
}

func (r *route) close() {
	r.cancel()
	r.tools.CloseIdleConnections()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.transports {
		t.CloseIdleConnections()
	}
}

// transport returns the one that trusts the given CAs, or if they are nil, the machine's.
func (r *route) transport(roots *x509.CertPool) *transport {
	roots = cmp.Or(roots, r.network.roots())
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.transports[roots] == nil {
		r.transports[roots] = r.network.newTransport(r.check, roots)
	}
	return r.transports[roots]
}
