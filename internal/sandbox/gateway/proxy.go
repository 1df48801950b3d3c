package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"
)

// serveProxy serves CONNECT, and requests for an absolute http URL.
func (l *Link) serveProxy(w http.ResponseWriter, r *http.Request) {
	route := l.currentRoute()
	target, ok := targetOf(r.URL)
	if !ok || r.URL.Scheme == "https" || r.Method == http.MethodTrace { // TRACE would echo a credential.
		http.Error(w, "berth: the proxy takes http URLs, and CONNECT to a host and port.", http.StatusBadRequest)
		return
	}
	if r.Method == http.MethodConnect {
		l.tunnel(w, r, route, target)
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
			// git then asks for a user's name, which says nothing of the cause.
			if resp.StatusCode == http.StatusUnauthorized && credential.isFor(route.tenant, r.Method) {
				l.tell(denial(credential.URL.Host + " refused the token that berth added for it (401). The operator should check that credential."))
			}
			return keepPlain(resp, credential.URL)
		}
	}
	l.forward(w, r, route, proxy)
}

// forward has proxy serve a request, for as long as its route lasts.
func (l *Link) forward(w http.ResponseWriter, r *http.Request, route *route, proxy *httputil.ReverseProxy) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(route.ctx, cancel)()
	proxy.FlushInterval, proxy.ErrorLog = -1, l.server.ErrorLog
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) { l.refuseProxy(w, err) }
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

func (l *Link) tunnel(w http.ResponseWriter, r *http.Request, route *route, target pattern) {
	remote, err := route.dial(r.Context(), target)
	if err != nil {
		l.refuseProxy(w, err)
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

// tell gives notice of a denial to the turn or build that is running, if one is.
func (l *Link) tell(d denial) {
	if permit := l.enter(); permit != nil {
		permit.tell(d)
		permit.calls.Done()
	}
}

// refuseProxy tells the agent why there is no connection, and of a denial the client too.
func (l *Link) refuseProxy(w http.ResponseWriter, err error) {
	denied, ok := errors.AsType[denial](err)
	if !ok {
		http.Error(w, "berth: "+err.Error(), http.StatusBadGateway)
		return
	}
	if refused := l.gateway.egress.Refused; refused != nil {
		refused(l.owner, string(denied))
	}
	l.tell(denied)
	// Of a refused CONNECT, most clients show only the status line.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	text := "berth: " + string(denied)
	fmt.Fprintf(conn, "HTTP/1.1 403 %s\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%[1]s\n", text, len(text)+1)
}
