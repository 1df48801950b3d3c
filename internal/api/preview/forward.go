package preview

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/handle"
	"github.com/berth/berth/internal/sandbox/service"
)

// maxLease is how long one request keeps a sandbox from becoming idle.
const maxLease = 5 * time.Minute

var (
	ownCookies = regexp.MustCompile(`(^|;)\s*(` + tabCookie + `|` + frameCookie + `)=[^;]*`)
	// loopbackURL matches the port and the rest of a URL by which a server names itself.
	loopbackURL = regexp.MustCompile(`^(?i:https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]))(:\d+)?([/?#].*)?$`)
	discard     = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // A sandbox must not write our log.

	errParked = fault.Unavailable.New("port_closed", "This chat's sandbox is parked. A socket or an event stream does not wake it; any other request does.")
)

// servePort passes a request to the sandbox's server, and waits for that if need be.
func (v *visit) servePort() error {
	api.LimitReadStall(v.w, v.r)
	ctx := v.r.Context()
	switch {
	case v.box.Stopped && v.isPage():
		return v.sendWaitingPage()
	case v.box.Stopped:
		return handle.ErrStopped
	case isBackground(v.r) && !v.box.StaysLive:
		instance, err := v.box.Peek(ctx)
		if err == nil && instance != nil {
			err = v.forward(instance, func() {})
		}
		if err == nil && instance == nil || errors.Is(err, sandbox.ErrLost) {
			return errParked
		}
		return err
	}
	return v.box.OnOwner(ctx, func(now handle.Handle) (err error) {
		if v.box = now; v.isPage() {
			if status, _ := v.box.PortStatus(ctx, v.Port); status.State != service.Ready {
				return v.sendWaitingPage()
			}
		}
		for range 3 { // A rewind may end the sandbox while the request waits for its port.
			var lease *fleet.Lease
			if lease, err = v.box.Lease(ctx, fleet.Preview); err != nil {
				return err
			}
			if err = v.forwardUnder(lease); !errors.Is(err, sandbox.ErrLost) {
				break
			}
		}
		return err
	})
}

func (v *visit) forwardUnder(lease *fleet.Lease) error {
	defer lease.Release()
	defer time.AfterFunc(maxLease, lease.Release).Stop()
	if v.box.IsStarting(v.Port) {
		if err := v.box.AwaitPort(v.r.Context(), lease.Instance, v.Port); err != nil {
			return err
		}
	}
	return v.forward(lease.Instance, lease.Release)
}

// isBackground reports whether a request is one that an open tab keeps up, or repeats, with nobody there: a
// socket, an event stream, or Vite's question whether its server is back.
func isBackground(r *http.Request) bool {
	accept := r.Header.Get("Accept")
	return r.Header.Get("Upgrade") != "" || accept == "text/event-stream" && r.Method == http.MethodGet || accept == "text/x-vite-ping"
}

// forward passes a request to a port, as if it had come from the sandbox's own localhost, which is all that
// dev servers take by default. It calls endless if the reply may never end.
func (v *visit) forward(instance *fleet.Instance, endless func()) (err error) {
	local := fmt.Sprint("localhost:", v.Port)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery, p.Out.Host = "http", local, v.r.URL.RawQuery, local
			p.Out.URL.Path, p.Out.URL.RawPath = strings.TrimPrefix(v.r.URL.Path, v.prefix), strings.TrimPrefix(v.r.URL.RawPath, v.prefix)
			v.rewrite(p.Out.Header, local)
		},
		ModifyResponse: func(resp *http.Response) error {
			if to := loopbackURL.FindStringSubmatch(resp.Header.Get("Location")); to != nil && cmp.Or(to[1], ":80") == fmt.Sprint(":", v.Port) {
				resp.Header.Set("Location", "/"+strings.TrimLeft(to[2], `/\`))
			}
			if resp.StatusCode == http.StatusSwitchingProtocols || v.r.Method == http.MethodGet && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
				endless()
			}
			if v.guard(resp.Header); v.reports() {
				resp.Body = readCloser{addScript(resp.Header, resp.Body), resp.Body}
			}
			return nil
		},
		Transport: patient{handle.Transport(instance), func() error { return v.box.AwaitPort(v.r.Context(), instance, v.Port) }},
		ErrorLog:  discard, BufferPool: buffers,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			if err = cause; fault.Code(cause) == "" || errors.Is(cause, handle.ErrNotDialled) {
				err = handle.PortClosed(v.Port)
			}
		},
	}
	proxy.ServeHTTP(v.w, v.r)
	return err
}

// rewrite changes the headers of a request on its way to the sandbox.
func (v *visit) rewrite(h http.Header, local string) {
	if _, from, _ := strings.Cut(h.Get("Origin"), "://"); strings.EqualFold(from, v.r.Host) { // A route's app judges other origins itself.
		h.Set("Origin", "http://"+local)
	}
	if v.prefix != "" && h.Get("Origin") != "" { // A browser's socket brings the cookies of every server on this host.
		h.Del("Cookie")
	}
	if _, path, ok := strings.Cut(h.Get("Referer"), "//"+v.r.Host+"/"); ok && api.PreviewOfHost(v.r) != "" {
		h.Set("Referer", "http://"+local+"/"+path)
	}
	cookies := strings.TrimLeft(ownCookies.ReplaceAllString(strings.Join(h.Values("Cookie"), "; "), ""), "; ")
	if h.Del("Cookie"); cookies != "" {
		h.Set("Cookie", cookies)
	}
	if v.reports() { // The script can be added only to a whole page, in the clear.
		for _, name := range []string{"Accept-Encoding", "If-None-Match", "If-Modified-Since", "Range"} {
			h.Del(name)
		}
	}
}

// A patient transport calls await if it cannot connect, and then tries once more. So it does for a GET that has no
// reply: before Vite serves a port, it opens that for a moment to see whether it is free.
type patient struct {
	http.RoundTripper
	await func() error
}

func (p patient) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		r = r.WithContext(r.Context())
		r.Body = io.NopCloser(r.Body) // A failed attempt closes it. The proxy closes the real one.
	}
	resp, err := p.RoundTripper.RoundTrip(r)
	repeatable := errors.Is(err, handle.ErrNotDialled) || r.Method == http.MethodGet && r.Body == nil
	if err == nil || !repeatable || r.Context().Err() != nil {
		return resp, err
	}
	if err := p.await(); err != nil {
		return nil, err
	}
	return p.RoundTripper.RoundTrip(r)
}

type readCloser struct {
	io.Reader
	io.Closer
}

var buffers = &bufferPool{sync.Pool{New: func() any { return new([32 << 10]byte) }}}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte  { return p.pool.Get().(*[32 << 10]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.pool.Put((*[32 << 10]byte)(b)) }
