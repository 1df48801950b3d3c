// Package gateway is a sandbox's only way out. It sends each request to package model (model calls), package egress (the proxy, DNS
// and MCP servers) or the running turn. Keys and credentials are added on the way, so that none enters a sandbox.
package gateway

import (
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// maxConns is how many connections one sandbox may have open. More wait.
const maxConns = 256

// A Gateway serves all the sandboxes of a server.
type Gateway struct {
	*model.Client
	*egress.Network
	// Installs, if it is set before a sandbox is served, answers at [sandbox.InstallPath].
	Installs http.Handler
}

// New returns a gateway to the given providers and network.
func New(providers model.Providers, network egress.Config) *Gateway {
	return &Gateway{Client: model.NewClient(providers), Network: egress.New(network)}
}

// A Link is the gateway as one sandbox sees it. The listener is that
// sandbox's identity, so requests need no credentials.
type Link struct {
	*egress.Proxy
	models  *model.Client
	server  *http.Server
	served  chan struct{}
	traffic traffic

	mu     sync.Mutex
	permit *Permit
}

// Serve answers a sandbox's connections until the link is closed. It allows no
// host until it is given access.
func (g *Gateway) Serve(ln net.Listener, owner egress.Owner) *Link {
	l := &Link{models: g.Client, served: make(chan struct{})}
	l.Proxy = g.Network.NewProxy(owner, l.denied)
	l.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path := strings.TrimSuffix(r.URL.Path, "/"); {
			case r.URL.Host != "":
				l.ServeProxy(w, r)
			case path == wire.DNSPath:
				l.ServeDNS(w, r)
			case path == sandbox.RelayPath || path == sandbox.CallsPath || path == sandbox.OwnToolsPath:
				l.serveCall(w, r)
			case path == sandbox.InstallPath && g.Installs != nil:
				g.Installs.ServeHTTP(w, r)
			case strings.HasPrefix(path, egress.ServersPath):
				l.ServeMCP(w, r)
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
		l.Accept(ln)
	}()
	return l
}

// Accept answers a listener's connections as the sandbox's own, until that listener or the link is closed.
func (l *Link) Accept(ln net.Listener) {
	_ = l.server.Serve(netutil.LimitListener(countedListener{ln, &l.traffic}, maxConns))
}

// Close closes the listener and its connections.
func (l *Link) Close() {
	_ = l.server.Close()
	l.Proxy.Close()
	<-l.served
}
