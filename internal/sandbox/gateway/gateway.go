// Package gateway is a sandbox's only way out. It passes model calls to their
// provider, and is an HTTP proxy to the hosts that a policy allows. It adds keys
// and credentials on the way, so that none enters a sandbox.
package gateway

import (
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/netutil"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
)

// maxConns is how many connections one sandbox may have open. More wait.
const maxConns = 256

// A Gateway serves all the sandboxes of a server.
type Gateway struct {
	upstreams Upstreams
	egress    *egress
	transport *http.Transport            // used directly, so no redirect takes a key elsewhere
	reached   map[*Provider]*atomic.Bool // whether it has ever answered
}

// New returns a gateway to the given upstreams.
func New(upstreams Upstreams, network Network) *Gateway {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// The standard library reads HTTPS_PROXY once, and the MCP SDK makes it do so as the program starts.
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	transport.MaxIdleConnsPerHost = 64
	// A model may be silent for minutes, so no call has a deadline. Only a ping tells that from
	// a dead connection, on which HTTP/2 would go on to put every sandbox's calls.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second, PingTimeout: 15 * time.Second}
	reached := make(map[*Provider]*atomic.Bool)
	for _, p := range providers {
		reached[p] = new(atomic.Bool)
	}
	return &Gateway{upstreams: upstreams, egress: newEgress(network), transport: transport, reached: reached}
}

// Close drops idle connections. Links are closed by their owners.
func (g *Gateway) Close() { g.transport.CloseIdleConnections() }

// CheckKey returns an error that names the variable to set, if p has no key.
func (g *Gateway) CheckKey(p *Provider) error {
	if g.upstreams[p].Key == "" {
		return fault.Unconfigured.New("missing_api_key", "Missing required environment variable: %s", strings.Join(p.keyVars, " or "))
	}
	return nil
}

// An Owner says whose a link is.
type Owner struct{ Tenant, Sandbox string }

// A Link is the gateway as one sandbox sees it. The listener is that
// sandbox's identity, so requests need no credentials.
type Link struct {
	gateway *Gateway
	owner   Owner
	server  *http.Server
	served  chan struct{}

	mu     sync.Mutex
	permit *Permit
	route  *route
}

// Serve answers a sandbox's connections until the link is closed. It allows no
// host until it is given access.
func (g *Gateway) Serve(ln net.Listener, owner Owner) *Link {
	l := &Link{gateway: g, owner: owner, served: make(chan struct{})}
	l.SetAccess(Access{Policy: Policy{None}})
	l.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path := strings.TrimSuffix(r.URL.Path, "/"); {
			case r.URL.Host != "":
				l.serveProxy(w, r)
			case path == sandbox.RelayPath || path == sandbox.CallsPath:
				l.serveCall(w, r)
			case strings.HasPrefix(path, ServersPath):
				l.serveMCP(w, r)
			default:
				l.serveModel(w, r)
			}
		}),
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // A sandbox must not write our log.
	}
	go func() {
		defer close(l.served)
		_ = l.server.Serve(netutil.LimitListener(ln, maxConns)) // ends with the sandbox
	}()
	return l
}

// Close closes the listener and its connections.
func (l *Link) Close() {
	_ = l.server.Close()
	l.SetAccess(Access{Policy: Policy{None}})
	<-l.served
}
