package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"
)

// maxDenials is how many refused hosts one lease is told of.
const maxDenials = 20

// A route is a link's way out under one policy.
type route struct {
	policy Policy
	ctx    context.Context // ends when the policy does
	cancel context.CancelFunc

	mu         sync.Mutex
	transports map[*x509.CertPool]*http.Transport // Their connections were checked against this policy alone.
}

// SetPolicy says where the sandbox may connect. A change closes its connections.
func (l *Link) SetPolicy(p Policy) {
	p = l.gateway.egress.orDefault(p)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.route != nil {
		if slices.Equal(l.route.policy, p) {
			return
		}
		l.route.close()
	}
	l.route = &route{policy: p, transports: make(map[*x509.CertPool]*http.Transport)}
	l.route.ctx, l.route.cancel = context.WithCancel(context.Background())
}

func (r *route) close() {
	r.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.transports {
		t.CloseIdleConnections()
	}
}

func (r *route) transport(e *egress, roots *x509.CertPool) *http.Transport {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.transports[roots] == nil {
		r.transports[roots] = &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				target, _ := parsePattern(address)
				return e.dial(ctx, r.policy, target)
			},
			TLSClientConfig: &tls.Config{RootCAs: roots}, TLSHandshakeTimeout: 30 * time.Second,
			DisableCompression: true, MaxIdleConns: 32, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
		}
	}
	return r.transports[roots]
}

// serveProxy serves CONNECT, and requests for an absolute http URL.
func (l *Link) serveProxy(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	route := l.route
	l.mu.Unlock()
	target, ok := targetOf(r.URL)
	if !ok || r.URL.Scheme == "https" || r.Method == http.MethodTrace { // TRACE would echo a credential.
		http.Error(w, "berth: the proxy takes http URLs, and CONNECT to a host and port.", http.StatusBadRequest)
		return
	}
	if r.Method == http.MethodConnect {
		l.tunnel(w, r, route, target)
		return
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(route.ctx, cancel)()
	e := l.gateway.egress
	credential := e.credential(route.policy, r.URL)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(out *httputil.ProxyRequest) {
			out.Out.URL.RawQuery = r.URL.RawQuery
			if credential != nil {
				out.Out.URL.Scheme = credential.URL.Scheme
				if !credential.readOnly || r.Method == http.MethodGet || r.Method == http.MethodHead {
					out.Out.Header.Set(credential.Header, credential.Value)
				}
			}
		},
		Transport: route.transport(e, nil), FlushInterval: -1, ErrorLog: l.server.ErrorLog,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { l.refuseProxy(w, err) },
	}
	if credential != nil {
		proxy.Transport = route.transport(e, credential.RootCAs)
		proxy.ModifyResponse = func(resp *http.Response) error { return keepPlain(resp, credential.URL) }
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

// keepPlain keeps a redirect within a server on the path that gets its credential.
func keepPlain(resp *http.Response, server *url.URL) error {
	if to, err := url.Parse(resp.Header.Get("Location")); err == nil && to.Scheme == server.Scheme && to.Host == server.Host {
		to.Scheme = "http"
		resp.Header.Set("Location", to.String())
	}
	return nil
}

func (l *Link) tunnel(w http.ResponseWriter, r *http.Request, route *route, target pattern) {
	remote, err := l.gateway.egress.dial(r.Context(), route.policy, target)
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

// refuseProxy tells the agent why there is no connection, and of a denial the client too.
func (l *Link) refuseProxy(w http.ResponseWriter, err error) {
	denied, ok := errors.AsType[denial](err)
	if !ok {
		http.Error(w, "berth: "+err.Error(), http.StatusBadGateway)
		return
	}
	if lease := l.enter(); lease != nil {
		lease.tell(denied)
		lease.calls.Done()
	}
	// Of a refused CONNECT, most clients show only the status line.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	text := "berth: " + string(denied)
	fmt.Fprintf(conn, "HTTP/1.1 403 %s\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%[1]s\n", text, len(text)+1)
}

func (l *Lease) tell(d denial) {
	l.mu.Lock()
	news := len(l.denials) < maxDenials && !slices.Contains(l.denials, d)
	if news {
		l.denials = append(l.denials, d)
	}
	l.mu.Unlock()
	if news {
		l.Notice(string(d))
	}
}
