package main

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/berth/berth/internal/datadir"
)

// A server is a running berth server.
type server struct {
	dir      datadir.Dir
	addr     string // that it has bound
	url      string
	token    string
	signIn   string                        // a link to the console
	requests atomic.Int64                  // under way
	lost     <-chan struct{}               // closed when its node has lost its lease
	node     *node                         // nil on a single machine
	working  atomic.Int64                  // the requests that are not a GET, and so cannot simply be made again
	parts    []func(grace context.Context) // closed last to first
}

// own makes the server responsible for closing something.
func (s *server) own(closePart func()) {
	s.parts = append(s.parts, func(context.Context) { closePart() })
}

// close stops the server. Running turns may go on until grace ends.
func (s *server) close(grace context.Context) {
	for _, closePart := range slices.Backward(s.parts) {
		closePart(grace)
	}
}

// count keeps track of the requests that h has under way.
func (s *server) count(h http.Handler) http.Handler {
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
