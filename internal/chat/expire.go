package chat

import (
	"context"
	"log/slog"
	"time"

	"github.com/berth/berth/internal/cluster"
)

// expire deletes the chats that have not changed for ExpireAfter, until ctx ends.
func (s *Service) expire(ctx context.Context) {
	for tick := time.Tick(min(s.cfg.ExpireAfter, time.Minute)); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if err := s.deleteStale(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot delete expired chats", "error", err)
		}
	}
}

func (s *Service) deleteStale(ctx context.Context) error {
	for after := ""; ; {
		stale, err := s.cfg.DB.StaleChats(ctx, time.Now().Add(-s.cfg.ExpireAfter), after)
		if err != nil || len(stale) == 0 {
			return err
		}
		for _, c := range stale {
			if after = c.Key; s.cfg.Fleet.InUse(c.SandboxID) {
				continue
			}
			if _, err := s.deleteUnchanged(ctx, c); err != nil && !cluster.IsRedirect(err) { // Its owner will.
				return err
			}
		}
	}
}
