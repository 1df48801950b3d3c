package server

import (
	"context"

	"github.com/berth/berth"
)

// Reload reads berth.toml and its .env again, and makes the file's agents those of the server, and of its whole cluster.
// If the file is not valid or not trusted, nothing changes, and the error says why. It builds nothing.
func (s *Server) Reload(ctx context.Context) (berth.Reloaded, error) { return s.reload(ctx) }
