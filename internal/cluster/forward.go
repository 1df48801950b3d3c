package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/storage/db"
)

// hopHeader marks a forwarded request, and carries its original scheme and a nonce. A reply that echoes it declines the request.
const hopHeader = "Berth-Hop"

// ErrNotServed means that the other node did not act on a request, so it is safe to send again.
var ErrNotServed = errors.New("the node has not served the request")

type hopKey struct{}

// Forwarded reports whether ctx is that of a request from another node.
func Forwarded(ctx context.Context) bool { return ctx.Value(hopKey{}) != nil }

// Receive adapts the server's handler to the listener for other nodes.
func Receive(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hop := r.Header.Get(hopHeader)
		r = r.WithContext(context.WithValue(r.Context(), hopKey{}, hop))
		r.Header.Del(hopHeader)
		r.Header.Del("Expect") // net/http has already recorded it.
		if !strings.HasPrefix(hop, "https ") {
			r.TLS = nil
		}
		next.ServeHTTP(w, r)
	})
}

// Decline tells the forwarding node that this node will not serve its request. A request is never forwarded twice, which prevents loops.
func Decline(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(hopHeader, r.Context().Value(hopKey{}).(string))
	w.WriteHeader(http.StatusMisdirectedRequest)
}

var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// Forward has another node serve a request. If it returns an error, it has written nothing.
func (n *Node) Forward(w http.ResponseWriter, r *http.Request, to db.Node) (err error) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(n.peers.contextOf(to.Fence), cancel)() // A frozen node neither replies nor disconnects.

	// A retry is safe until the peer asks for the body, because no handler acts before reading its body. Requests
	// with no body can always be retried: at worst that creates a second, empty chat or sandbox.
	var asked atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got100Continue: func() { asked.Store(true) }})
	hop := "http " + rand.Text()
	if r.TLS != nil {
		hop = "https " + rand.Text()
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "https", to.Address, r.URL.RawQuery
			if p.Out.Header.Set(hopHeader, hop); r.ContentLength != 0 {
				p.Out.Header.Set("Expect", "100-continue")
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			if resp.Header.Get(hopHeader) == hop {
				return ErrNotServed
			}
			if r.ContentLength < 0 || n.draining.Load() {
				resp.Header.Set("Connection", "close")
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			slog.Debug("cannot forward a request", "to", to.Address, "error", cause)
			if err = ErrMoving; errors.Is(cause, ErrNotServed) || !asked.Load() {
				err = fmt.Errorf("%w: %w", ErrNotServed, cause)
			}
		},
		Transport: n.peers.transport, FlushInterval: -1, ErrorLog: quiet,
	}
	rc := http.NewResponseController(w)
	_, _ = rc.EnableFullDuplex(), rc.SetReadDeadline(time.Time{}) // The other node enforces the timeouts.
	proxy.ServeHTTP(&finalWriter{w, make(http.Header)}, r.WithContext(ctx))
	return err
}

// A finalWriter passes on a final reply, whose headers replace any that were set.
// It leaves out "100 Continue", which Node's fetch takes for an error.
type finalWriter struct {
	http.ResponseWriter
	header http.Header
}

func (w *finalWriter) Header() http.Header         { return w.header }
func (w *finalWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *finalWriter) WriteHeader(status int) {
	if status >= http.StatusOK {
		clear(w.ResponseWriter.Header())
		maps.Copy(w.ResponseWriter.Header(), w.header)
		w.ResponseWriter.WriteHeader(status)
	}
}
