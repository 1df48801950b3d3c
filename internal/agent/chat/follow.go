package chat

import (
	"context"
	"math"
	"sync"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/db"
)

// FollowFiles reports changes to a chat's files, beginning with a reset. It neither wakes the sandbox nor keeps it live.
func (s *Service) FollowFiles(ctx context.Context, c Chat, report func(sandbox.Changes) error) error {
	return s.cfg.Fleet.Follow(ctx, c.SandboxID, report)
}

// WhileOpen returns a context that ends when a chat's streams of events do: when it is deleted, or the server stops.
func (s *Service) WhileOpen(ctx context.Context, c Chat) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		defer cancel()
		s.log.Follow(ctx, c.Key, math.MaxInt64)(func([]db.Event, error) bool { return false }) // It yields only an error.
	})
	return ctx, func() {
		cancel()
		following.Wait()
	}
}
