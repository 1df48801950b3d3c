// Package server assembles a berth server from its parts, starts it, and shuts it down. It owns the listeners
// and, in its subpackages, berth.toml, the data directory and the record of trusted settings. It alone chooses
// the drivers, the runtime and the dialects, and between one machine and a cluster.
//
// It is the top area: it may import api, agent, account, sandbox, cluster, storage and base, and none of those
// imports it. Flags and terminal output belong to cmd/berth.
package server

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/server/config"
	"github.com/berth/berth/internal/server/datadir"
)

// A Server is a running berth server.
type Server struct {
	URL       string // where the server listens
	AdminKey  string
	SignInURL string // a link to the console, if it may be printed
	Dir       datadir.Dir

	cfg       Config
	reload    func(context.Context) (berth.Reloaded, error)
	reloading sync.Mutex                    // held through each reload
	host      atomic.Pointer[config.Host]   // as of the last
	addr      string                        // the address that the public listener bound
	requests  atomic.Int64                  // all open requests
	working   atomic.Int64                  // open requests other than GET, which a client cannot simply retry
	lost      <-chan struct{}               // closed when its node has lost its lease
	closers   []func(grace context.Context) // closed last to first
}

// onClose registers a function for Close to call. The functions run in reverse order.
func (s *Server) onClose(closer func()) {
	s.closers = append(s.closers, func(context.Context) { closer() })
}

// Close stops the server. Running turns may go on until grace ends.
func (s *Server) Close(grace context.Context) {
	for _, closer := range slices.Backward(s.closers) {
		closer(grace)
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
