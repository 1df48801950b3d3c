package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"
)

// An Owner identifies the sandbox that a proxy serves.
type Owner struct{ Tenant, Sandbox string }

// A Proxy is the network as one sandbox sees it.
type Proxy struct {
	network *Network
	owner   Owner
	denied  func(reason string)

	mu    sync.Mutex
	route *route
}

// NewProxy returns a proxy that allows no host until [Proxy.SetAccess]. denied is called for each refused connection.
func (n *Network) NewProxy(owner Owner, denied func(reason string)) *Proxy {
	p := &Proxy{network: n, owner: owner, denied: denied}
	p.SetAccess(Access{Policy: Policy{None}})
	return p
}

// Close ends its connections, and allows no more.
func (p *Proxy) Close() { p.SetAccess(Access{Policy: Policy{None}}) }

// Web returns the web tools that its access allows.
func (p *Proxy) Web() Web { return p.network.Web(p.currentRoute().Policy) }

// discardLog keeps a sandbox from writing to the server's log.
var discardLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// ServeProxy serves CONNECT, and requests for an absolute http URL.
func (p *Proxy) ServeProxy(w http.ResponseWriter, r *http.Request) {
	route := p.currentRoute()
	target, ok := targetOf(r.URL)
	if !ok || r.URL.Scheme == "https" || r.Method == http.MethodTrace { // TRACE would echo a credential.
		http.Error(w, "berth: the proxy takes http URLs, and CONNECT to a host and port.", http.StatusBadRequest)
		return
	}
	if r.Method == http.MethodConnect {
		p.tunnel(w, r, route, target)
		return
	}

	credential := route.credential(r)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(out *httputil.ProxyRequest) {
			out.Out.URL.RawQuery = r.URL.RawQuery
			if credential != nil {
				out.Out.URL.Scheme = credential.URL.Scheme
				if credential.isFor(route.tenant, r.Method) {
					out.Out.Header.Set(credential.Header, credential.Value)
				}
			}
		},
		Transport: route.transport(nil),
	}
	if credential != nil {
		proxy.Transport = route.transport(credential.RootCAs)
		proxy.ModifyResponse = func(resp *http.Response) error {
			// git would only prompt for a user name, which hides the cause.
			if resp.StatusCode == http.StatusUnauthorized && credential.isFor(route.tenant, r.Method) {
				p.denied(credential.URL.Host + " refused the token that berth added for it (401). The operator should check that credential.")
			}
			return keepPlain(resp, credential.URL)
		}
	}
	p.forward(w, r, route, proxy)
}

// forward has proxy serve a request, for as long as its route lasts.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, route *route, proxy *httputil.ReverseProxy) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(route.ctx, cancel)()
	proxy.FlushInterval, proxy.ErrorLog = -1, discardLog
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) { p.refuseProxy(w, err) }
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request, route *route, target pattern) {
	remote, err := route.dial(r.Context(), target)
	if err != nil {
		p.refuseProxy(w, err)
		return
	}
	defer remote.Close()
	local, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer local.Close()
	defer context.AfterFunc(route.ctx, func() { _, _ = remote.Close(), local.SetDeadline(time.Now()) })()
	if _, err := io.WriteString(local, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(remote, buffered)
		if tcp, ok := remote.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
		_ = remote.SetReadDeadline(time.Now().Add(halfClosedTimeout))
	})
	_, _ = io.Copy(local, remote)
	_, _ = remote.Close(), local.SetReadDeadline(time.Now())
	sending.Wait()
}

// halfClosedTimeout is how long a server may go on after the sandbox has hung up.
const halfClosedTimeout = time.Minute

// refuseProxy reports a failed connection to the agent. A policy denial is also reported to the client.
func (p *Proxy) refuseProxy(w http.ResponseWriter, err error) {
	denied, ok := errors.AsType[denial](err)
	if !ok {
		http.Error(w, "berth: "+err.Error(), http.StatusBadGateway)
		return
	}
	if refused := p.network.Refused; refused != nil {
		refused(p.owner, string(denied))
	}
	p.denied(string(denied))
	// Put the reason in the status line: most clients show nothing else of a refused CONNECT.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	text := "berth: " + string(denied)
	fmt.Fprintf(conn, "HTTP/1.1 403 %s\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%[1]s\n", text, len(text)+1)
}
