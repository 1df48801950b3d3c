package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"reflect"
	"sync"
	"time"
)

// A route is a link's way out under one [Access].
type route struct {
	Access
	tenant string
	egress *egress
	ctx    context.Context // ends when the access does
	cancel context.CancelFunc
	tools  *http.Transport // to the access's servers

	mu         sync.Mutex
	transports map[*x509.CertPool]*http.Transport // Their connections were checked against this access alone.
}

// SetAccess says where the sandbox may connect. A change closes its connections.
func (l *Link) SetAccess(a Access) {
	e := l.gateway.egress
	a.Policy = e.orDefault(a.Policy)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.route != nil {
		if reflect.DeepEqual(l.route.Access, a) {
			return
		}
		l.route.close()
	}
	l.route = &route{Access: a, tenant: l.owner.Tenant, egress: e, transports: make(map[*x509.CertPool]*http.Transport)}
	l.route.tools = newTransport(l.route.dialTool, nil)
	l.route.ctx, l.route.cancel = context.WithCancel(context.Background())
}

func (l *Link) currentRoute() *route {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.route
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
	return r.egress.dial(ctx, r.Policy, target)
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
