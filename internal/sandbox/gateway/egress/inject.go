package egress

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

// relay passes a request on to a server, under its rules and credentials. It goes there whatever host it names.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, route *route, scheme string, server pattern) {
	if r.Method == http.MethodTrace || r.Method == http.MethodConnect { // TRACE would echo a credential.
		http.Error(w, "berth: the gateway does not pass on "+r.Method+".", http.StatusBadRequest)
		return
	}
	p.forward(w, r, route, &httputil.ReverseProxy{
		Rewrite: func(out *httputil.ProxyRequest) {
			out.Out.URL.Scheme, out.Out.URL.Host, out.Out.URL.Opaque, out.Out.URL.RawQuery = scheme, server.authority(scheme), "", r.URL.RawQuery
			out.Out.Host = ""
		},
		ModifyResponse: func(resp *http.Response) error {
			if r.TLS == nil && scheme == "https" {
				keepPlain(resp)
			}
			return nil
		},
		Transport: injector{route: route, unauthorized: p.denied},
	})
}

// An injector applies a route's rules and credentials to each request by itself, so no secret follows a redirect to another server.
type injector struct {
	*route
	// unauthorized, if set, is told why a server has answered 401. git would only prompt for a user name, which hides the cause.
	unauthorized func(complaint string)
	noReuse      bool // of connections
}

func (i injector) RoundTrip(r *http.Request) (*http.Response, error) {
	server, _ := targetOf(r.URL)
	rule := i.ruleFor(server, r)
	if rule.responds() && i.admit(server) == nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return rule.Response.to(r), nil
	}
	if r.URL.Scheme != "https" && !server.isLoopback() { // A rule's secret crosses no network in the clear.
		rule.Headers = nil
	}
	r = r.Clone(r.Context())
	setHeaders(r.Header, rule.Headers) // first, since the credential may be the operator's, whose limits a rule must not lift
	r.Host, r.Close = cmp.Or(r.Header.Get("Host"), r.URL.Host), r.Close || i.noReuse
	list := i.candidates(r.Context(), server)
	chosen, complaint := choose(list, r, r.URL.Scheme, server)
	if chosen != nil && r.Host == r.URL.Host {
		chosen.addTo(r.Header)
		setHeaders(r.Header, rule.Headers)
	}
	resp, err := i.transport(rootsOf(list)).RoundTrip(r)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && complaint != "" && i.unauthorized != nil {
		i.unauthorized(complaint)
	}
	return resp, err
}

// choose returns the credential for a request, or nil, and what to tell the client if the server then answers 401. The first that
// covers the request decides, so a wider one cannot lift a limit to reading.
func choose(list []candidate, r *http.Request, scheme string, server pattern) (chosen *candidate, complaint string) {
	host := server.authority(scheme)
	for _, c := range list {
		switch {
		case !c.usable || c.url().Scheme != scheme:
		case !c.covers(r.URL):
			complaint = fmt.Sprintf("%s wants a token (401) for a path outside that of the credential for %s.", host, c.URL)
		case c.ReadOnly && !onlyReads(r):
			return nil, fmt.Sprintf("%s wants a token (401), and the credential for %s may only read.", host, c.URL)
		default:
			return &c, host + " refused the token that berth added for it (401). That credential may be wrong, or have expired."
		}
	}
	return nil, complaint
}

// rootsOf returns the CAs that the operator has given for a server, or nil.
func rootsOf(list []candidate) (roots *x509.CertPool) {
	for _, c := range list {
		roots = cmp.Or(roots, c.RootCAs)
	}
	return roots
}

// keepPlain rewrites a redirect within an https server to plain HTTP, which is what the client has been speaking.
func keepPlain(resp *http.Response) {
	if to, err := url.Parse(resp.Header.Get("Location")); err == nil && to.Scheme == "https" && to.Host == resp.Request.URL.Host {
		to.Scheme = "http"
		resp.Header.Set("Location", to.String())
	}
}

// standIn serves a tunnel's requests in place of its server, and relays each. For https it ends TLS. It returns once conn is closed.
func (p *Proxy) standIn(conn net.Conn, route *route, scheme string, server pattern) {
	ln := listenOnce(conn)
	s := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.relay(w, r, route, scheme, server) }),
		ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: discardLog,
	}
	if scheme == "https" {
		ln = tls.NewListener(ln, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			a, err := p.network.authority()
			if err != nil {
				return nil, err
			}
			return a.issue(server.host)
		}})
	}
	_ = s.Serve(ln) // It ends with the connection.
}

// A onceListener accepts one connection, and ends when that is closed.
type onceListener struct {
	addr net.Addr
	next chan net.Conn
}

func listenOnce(conn net.Conn) net.Listener {
	next := make(chan net.Conn, 1)
	next <- watchedConn{conn, sync.OnceFunc(func() { close(next) })}
	return onceListener{conn.LocalAddr(), next}
}

func (l onceListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.next; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (onceListener) Close() error     { return nil }
func (l onceListener) Addr() net.Addr { return l.addr }

type watchedConn struct {
	net.Conn
	closed func()
}

func (c watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}
