// Package server builds a berth server from its parts, starts it, and shuts it down. It alone chooses the
// drivers, the runtime and the dialects, and between one machine and a cluster. It reads no flag, and prints nothing.
package server

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/berth/berth/internal/server/datadir"
)

// A Server is a running berth server.
type Server struct {
	URL       string // at which it listens
	AdminKey  string
	SignInURL string // a link to the console, if it may be printed
	Dir       datadir.Dir

	cfg      Config
	addr     string                        // that it has bound
	requests atomic.Int64                  // under way
	working  atomic.Int64                  // the requests that are not a GET, and so cannot simply be made again
	lost     <-chan struct{}               // closed when its node has lost its lease
	parts    []func(grace context.Context) // closed last to first
}

// own makes the server responsible for closing something.
func (s *Server) own(closePart func()) {
	s.parts = append(s.parts, func(context.Context) { closePart() })
}

// Close stops the server. Running turns may go on until grace ends.
func (s *Server) Close(grace context.Context) {
	for _, closePart := range slices.Backward(s.parts) {
		closePart(grace)
	}
}

// Busy reports whether any request is under way.
func (s *Server) Busy() bool { return s.requests.Load() > 0 }

// count keeps track of the requests that h has under way.
func (s *Server) count(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		defer s.requests.Add(-1)
		if r.Method != http.MethodGet {
			s.working.Add(1)
			defer s.working.Add(-1)
		}
		h.ServeHTTP(w, r)
	})
}
