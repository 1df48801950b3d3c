// Package gateway is a sandbox's only way out. It passes model calls to their
// provider, and is an HTTP proxy to the hosts that a policy allows. It adds keys
// and credentials on the way, so that none enters a sandbox.
package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/relay"
)

// maxConns is how many connections one sandbox may have open. More wait.
const maxConns = 256

// A Gateway serves all the sandboxes of a server.
type Gateway struct {
	upstreams Upstreams
	egress    *egress
	transport *http.Transport // used directly, so no redirect takes a key elsewhere
}

// New returns a gateway to the given upstreams.
func New(upstreams Upstreams, network Network) *Gateway {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	return &Gateway{upstreams: upstreams, egress: newEgress(network), transport: transport}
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
	// Pair lets this sandbox, and no other, dispatch to berth's own relay.
	Pair relay.Pair

	gateway *Gateway
	owner   Owner
	server  *http.Server
	served  chan struct{}

	mu    sync.Mutex
	lease *Lease
	route *route
}

// Serve answers a sandbox's connections until the link is closed. It allows no
// host until it is given access.
func (g *Gateway) Serve(ln net.Listener, owner Owner) *Link {
	l := &Link{Pair: relay.NewPair(), gateway: g, owner: owner, served: make(chan struct{})}
	l.SetAccess(Access{Policy: Policy{None}})
	l.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path := strings.TrimSuffix(r.URL.Path, "/"); {
			case r.URL.Host != "":
				l.serveProxy(w, r)
			case path == RelayPath || path == CallsPath:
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

// A Grant lets a sandbox call one provider, for the length of a turn.
type Grant struct {
	Provider *Provider // nil for a build, which only wants the notices
	// OwnKey is used in place of the operator's, and Key if there is neither.
	OwnKey, Key string
	// Admit is asked before each call that costs tokens, and Spent is told of it after. Both may be nil.
	Admit func() error
	Spent func(Tokens)
	// Notice is told of each retry and refused host, and Progress of every sign
	// of life from the provider. Neither is called once the lease is closed.
	Notice   func(text string)
	Progress func()
	// Calls, if set, serves [RelayPath] and [CallsPath].
	Calls http.Handler
}

// A Lease is a grant in force.
type Lease struct {
	Grant
	link   *Link
	ctx    context.Context
	cancel context.CancelFunc
	slots  chan struct{}
	calls  sync.WaitGroup

	mu      sync.Mutex
	failure error
	denials []denial
}

// Lease puts a grant in force. Without one, every model call is refused.
func (l *Link) Lease(grant Grant) *Lease {
	lease := &Lease{Grant: grant, link: l, slots: make(chan struct{}, maxCalls)}
	lease.ctx, lease.cancel = context.WithCancel(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lease = lease
	return lease
}

// enter returns the lease in force, which then waits for calls.Done; or nil.
func (l *Link) enter() *Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lease != nil {
		l.lease.calls.Add(1)
	}
	return l.lease
}

// bound returns the context of a request that must end with the lease.
func (l *Lease) bound(w http.ResponseWriter, r *http.Request) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(l.ctx, func() {
		cancel()
		// The sandbox may have stopped reading or writing.
		rc := http.NewResponseController(w)
		_, _ = rc.SetReadDeadline(time.Now()), rc.SetWriteDeadline(time.Now())
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// Close ends the lease and the calls made under it.
func (l *Lease) Close() {
	l.link.mu.Lock()
	if l.link.lease == l {
		l.link.lease = nil
	}
	l.link.mu.Unlock()
	l.cancel()
	l.calls.Wait()
}

// Failure returns why the latest call for a reply failed, or nil if it did
// not. CLIs reword or swallow a provider's errors; this is the original.
func (l *Lease) Failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *Lease) setFailure(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = err
}
