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
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// An Owner identifies the sandbox that a proxy serves.
type Owner struct {
	Tenant, Sandbox string
	// DialOwn, if set, is that sandbox's [sandbox.Sandbox.DialOwn].
	DialOwn func(ctx context.Context, host string, port uint16) (net.Conn, error)
}

// A Proxy is the network as one sandbox sees it.
type Proxy struct {
	network *Network
	owner   Owner
	denied  func(reason string)
	aliases aliases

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
	if !ok || r.URL.Scheme != "http" && r.Method != http.MethodConnect {
		http.Error(w, "berth: the proxy takes http URLs, and CONNECT to a host and port.", http.StatusBadRequest)
		return
	}
	target = p.aliases.named(target)
	list := route.candidates(r.Context(), target)
	if len(list) == 0 && r.Method != http.MethodConnect && r.URL.Port() == "" { // http://HOST stands for a credential's https://HOST.
		secure := pattern{target.host, defaultPorts["https"]}
		if list = route.candidates(r.Context(), secure); len(list) > 0 {
			target = secure
		}
	}
	scheme := "http"
	if len(list) > 0 { // A credential never goes to a server of the sandbox's own, whatever its /etc/hosts says.
		scheme = list[0].url().Scheme
	} else if own, err := p.dialOwn(route, target); own != nil || err != nil {
		p.serveConn(w, r, route, own, err)
		return
	}

	switch {
	case r.Method != http.MethodConnect:
		p.relay(w, r, route, scheme, target)
	case len(list) == 0 && len(route.rulesFor(target)) > 0:
		p.lookInto(w, r, route, target, func(local bufferedConn) { p.serveRuled(local, route, target) })
	case len(list) > 0, target.port == defaultPorts["http"] && p.network.upstream("http", target) != nil:
		p.lookInto(w, r, route, target, func(local bufferedConn) { p.standIn(local, route, scheme, target) })
	default:
		remote, err := p.network.dial(r.Context(), route.check, target)
		p.serveConn(w, r, route, remote, err)
	}
}

// lookInto grants a CONNECT to a target that is allowed, and leaves it to serve to connect.
func (p *Proxy) lookInto(w http.ResponseWriter, r *http.Request, route *route, target pattern, serve func(local bufferedConn)) {
	err := route.admit(target)
	if !route.answers(target) {
		_, err = route.check(r.Context(), target)
	}
	if err != nil {
		p.refuseProxy(w, err)
		return
	}
	accept(w, route, serve)
}

// dialOwn connects to a target that, inside the sandbox, means the sandbox. For any other it returns neither a connection nor an error.
func (p *Proxy) dialOwn(route *route, target pattern) (net.Conn, error) {
	addr, err := netip.ParseAddr(target.host)
	also, _ := parseTarget(route.Also)
	if p.owner.DialOwn == nil || err == nil && !addr.IsLoopback() && !addr.IsUnspecified() || target == also || p.network.trusts(route.Policy, target) {
		return nil, nil
	}
	conn, err := p.owner.DialOwn(route.ctx, target.host, target.number())
	// A program that sends the usual names here, in spite of no_proxy, may be after the host. The policy then says why not.
	if errors.Is(err, syscall.EREMOTE) || err != nil && (addr.IsValid() || target.host == "localhost") {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("nothing in the sandbox listens on %s", target)
	}
	return conn, nil
}

// serveConn serves a request with a connection that has been made for it, or with the error of that attempt.
func (p *Proxy) serveConn(w http.ResponseWriter, r *http.Request, route *route, remote net.Conn, err error) {
	if err != nil {
		p.refuseProxy(w, err)
		return
	}
	defer remote.Close()
	if r.Method == http.MethodConnect {
		accept(w, route, func(local bufferedConn) { splice(route, local, remote) })
		return
	}
	p.forward(w, r, route, &httputil.ReverseProxy{
		Rewrite: func(out *httputil.ProxyRequest) { out.Out.URL.RawQuery = r.URL.RawQuery },
		Transport: &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) { return remote, nil }, DisableKeepAlives: true, DisableCompression: true,
		},
	})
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

// accept grants a CONNECT, and calls use with the sandbox's end of the tunnel. That lasts no longer than its route.
func accept(w http.ResponseWriter, route *route, use func(local bufferedConn)) {
	local, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer local.Close()
	defer context.AfterFunc(route.ctx, func() { _, _ = local.Close(), local.SetDeadline(time.Now()) })()
	if _, err := io.WriteString(local, wire.Connected); err == nil {
		use(bufferedConn{local, buffered.Reader})
	}
}

// splice copies in both directions, for as long as the route lasts. Once one end has finished, the other may go on for a while.
func splice(route *route, local, remote net.Conn) {
	defer context.AfterFunc(route.ctx, func() { _ = remote.Close() })()
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(remote, local)
		_, _ = closeWrite(remote), remote.SetReadDeadline(time.Now().Add(halfClosedTimeout))
	})
	grace := halfClosedTimeout
	if _, err := io.Copy(local, remote); err != nil {
		grace = 0
	}
	_ = local.Close() // On the guest's stream, this closes only the writing half.
	deadline := time.Now().Add(grace)
	_, _ = local.SetReadDeadline(deadline), remote.SetWriteDeadline(deadline)
	sending.Wait()
}

// halfClosedTimeout is how long one end of a tunnel may go on after the other has hung up.
const halfClosedTimeout = time.Minute

// report tells the client and the audit log of the [denial] in an error, if it has one.
func (p *Proxy) report(err error) (denied denial, ok bool) {
	if denied, ok = errors.AsType[denial](err); !ok {
		return "", false
	}
	if refused := p.network.Refused; refused != nil {
		refused(p.owner, string(denied))
	}
	p.denied(string(denied))
	return denied, true
}

// refuseProxy tells the agent of a failed connection.
func (p *Proxy) refuseProxy(w http.ResponseWriter, err error) {
	status, text := http.StatusBadGateway, "berth: "+err.Error()
	if denied, ok := p.report(err); ok {
		status, text = http.StatusForbidden, "berth: "+string(denied)
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	// Put the reason in the status line: most clients show nothing else of a refused CONNECT.
	text = strings.Join(strings.Fields(text), " ")
	fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%[2]s\n", status, text, len(text)+1)
}
