package chat

import (
	"context"
	"log/slog"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/store"
)

// stopped is told of a sandbox that a limit has stopped. It does not wait.
func (s *Service) stopped(sandboxID string, live *fleet.Live) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.chores.Go(func() {
		if err := s.tellStopped(s.background, sandboxID, live); err != nil && s.background.Err() == nil {
			slog.Warn("cannot tell a chat that its sandbox was stopped", "sandbox", sandboxID, "error", err)
		}
	})
}

// tellStopped adds to the log of a sandbox's chat why it was stopped, and what that has cost, unless a turn has done so.
func (s *Service) tellStopped(ctx context.Context, sandboxID string, live *fleet.Live) error {
	for {
		mine, other, err := s.tryClaim(ctx, Chat{Chat: store.Chat{SandboxID: sandboxID}})
		if mine != nil {
			defer mine.release()
			break
		}
		if err == nil {
			err = other.wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	c, err := s.cfg.DB.NewestChatOf(ctx, sandboxID)
	if c == nil || live.BreachTold.Swap(true) {
		return err
	}
	notice := event.Notice{Level: event.Warning, Text: describe(live.Breach()).Message}
	return s.log.Append(ctx, *c, append([]event.Data{notice}, s.cfg.Fleet.TakeDropped(sandboxID)...))
}
