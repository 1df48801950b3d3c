package api

import (
	"context"
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"github.com/berth/berth/internal/agent/tracing"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/metrics"
	"github.com/berth/berth/internal/cluster"
)

// A Mux routes the requests of all dialects. It gives each an id, and counts and logs it.
type Mux struct {
	routes http.ServeMux
	all    http.HandlerFunc // if set, it takes the place of routes
	cfg    MuxConfig
}

// MuxConfig is what a mux needs.
type MuxConfig struct {
	Metrics       *metrics.Metrics
	ClientTimeout time.Duration // how long a client may stall
	KeepAlive     time.Duration // between blank lines on a quiet stream
	// Route wraps every handler, and may have another node serve its request.
	Route func(Handler) Handler
}

// NewMux returns a mux with no routes.
func NewMux(cfg MuxConfig) *Mux { return &Mux{cfg: cfg} }

// Handle adds a route, with a pattern as for [http.ServeMux]. refuse writes its errors in the dialect's shape.
func (m *Mux) Handle(pattern string, h Handler, refuse func(http.ResponseWriter, *fault.Error)) {
	m.routes.Handle(pattern, m.route(pattern, h, refuse))
}

// HandleAll is Handle for a mux's only route. That gets each path as it was sent, where Handle would redirect "/a//b".
func (m *Mux) HandleAll(name string, h Handler, refuse func(http.ResponseWriter, *fault.Error)) {
	m.all = m.route(name, h, refuse)
}

func (m *Mux) route(pattern string, h Handler, refuse func(http.ResponseWriter, *fault.Error)) http.HandlerFunc {
	slog.Debug("serving", "route", pattern)
	h = m.cfg.Route(h)
	return func(w http.ResponseWriter, r *http.Request) {
		r.Pattern = pattern
		if err := h(w, r); err != nil {
			Refuse(w, r, err, refuse)
		}
	}
}

// Pattern returns the pattern of the route that matches a request.
func (m *Mux) Pattern(r *http.Request) string {
	_, pattern := m.routes.Handler(r)
	return pattern
}

// requestIDHeader is in every reply. A client or a proxy may choose its value.
const requestIDHeader = "X-Request-Id"

var requestID = regexp.MustCompile(`^[\w.:=/+-]{1,128}$`)

// An exchange is the mux's state for one request.
type exchange struct {
	timeout     time.Duration // how long the client may stall
	keepAlive   time.Duration
	code        string                  // the error code, if the request failed
	reserve     func(bytes int64) error // reserves memory for the body; set once the caller is known
	rateCounted bool                    // It has been counted against its caller's rate.
	body        *replay                 // in a cluster
	node        *cluster.Node           // in a cluster
}

type exchangeKey struct{}

func exchangeOf(r *http.Request) *exchange {
	if x, ok := r.Context().Value(exchangeKey{}).(*exchange); ok {
		return x
	}
	return &exchange{timeout: time.Minute}
}

func (m *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began, x, id := time.Now(), &exchange{timeout: m.cfg.ClientTimeout, keepAlive: m.cfg.KeepAlive}, r.Header.Get(requestIDHeader)
	if !requestID.MatchString(id) {
		id = ident.New("req")
	}
	w.Header().Set(requestIDHeader, id)
	r = r.WithContext(context.WithValue(ident.WithRequest(tracing.Extract(r.Context(), r.Header), id), exchangeKey{}, x))
	rc := http.NewResponseController(w)
	if r.ContentLength != 0 { // net/http drains an unread body at the first flush. A handler that reads it sets its own deadline.
		_ = rc.SetReadDeadline(time.Now().Add(x.timeout))
	}
	defer func() {
		// net/http reads what is left of a body, and then sends what is left of the reply.
		_, _ = rc.SetReadDeadline(time.Now().Add(x.timeout)), rc.SetWriteDeadline(time.Now().Add(2*x.timeout))
		// The route, not the URL: a path or query can hold a user's text.
		m.cfg.Metrics.Request(r.Pattern, x.code)
		slog.Debug("request", "id", id, "route", r.Pattern, "code", x.code, "took", time.Since(began))
	}()
	if m.all != nil {
		m.all(deadlineWriter{w, x.timeout}, r)
	} else {
		m.routes.ServeHTTP(deadlineWriter{w, x.timeout}, r)
	}
}
