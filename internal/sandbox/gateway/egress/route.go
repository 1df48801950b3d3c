package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/fault"
)

// Access is all that a sandbox may reach besides the model.
type Access struct {
	Policy Policy
	// Also, if set, is a URL whose host and port are allowed too: an outside relay, or a sandbox's source.
	Also string
	// Servers are reached below [ServersPath], and in no other way.
	Servers map[string]Server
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
	return n.CheckPolicy(a.Policy)
}

// A route is a proxy's outbound connections under one [Access].
type route struct {
	Access
	tenant  string
	network *Network
	ctx     context.Context // ends when the access does
	cancel  context.CancelFunc
	tools   *http.Transport // for requests to Access.Servers

	serverFailures sync.Map // error text, by server name

	mu         sync.Mutex
	transports map[*x509.CertPool]*http.Transport // per route, since pooled connections were checked against this access only
}

// SetAccess says where the sandbox may connect. A change closes its connections.
func (p *Proxy) SetAccess(a Access) {
	e := p.network
	a.Policy = e.orDefault(a.Policy)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.route != nil {
		if reflect.DeepEqual(p.route.Access, a) {
			return
		}
		p.route.close()
	}
	p.route = &route{Access: a, tenant: p.owner.Tenant, network: e, transports: make(map[*x509.CertPool]*http.Transport)}
	p.route.tools = newTransport(p.route.dialTool, nil)
	p.route.ctx, p.route.cancel = context.WithCancel(context.Background())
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

// dial connects the proxy to target.
func (r *route) dial(ctx context.Context, target pattern) (net.Conn, error) {
	if also, ok := parseTarget(r.Also); ok && also == target {
		return r.dialTool(ctx, target)
	}
	return r.network.dial(ctx, r.Policy, target)
}

func (r *route) transport(roots *x509.CertPool) *http.Transport {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.transports[roots] == nil {
		r.transports[roots] = newTransport(r.dial, roots)
	}
	return r.transports[roots]
}

func newTransport(dial func(context.Context, pattern) (net.Conn, error), roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			target, _ := parsePattern(address)
			return dial(ctx, target)
		},
		TLSClientConfig: &tls.Config{RootCAs: roots}, TLSHandshakeTimeout: 30 * time.Second,
		DisableCompression: true, MaxIdleConns: 32, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}
}
