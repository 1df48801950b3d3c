package native

import (
	"net/http"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/fleet"
)

var healthy = map[string]string{"status": "ok"}

func health(w http.ResponseWriter, _ *http.Request) error { return api.Reply(w, healthy, nil) }

// ready tells a load balancer whether to send new work here.
func (s *server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.Chats.Draining() {
		return fleet.ErrClosed
	}
	return api.Reply(w, healthy, s.Ping(r.Context()))
}

func (s *server) metrics(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	s.Metrics.Write(w)
	return nil
}
