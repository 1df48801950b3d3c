package chat

import (
	"context"
	"log/slog"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/fleet"
)

// stopped is the fleet's callback for a sandbox that was stopped for exceeding a limit. It does not block.
func (s *Service) stopped(sandboxID string, instance *fleet.Instance) {
	s.spawn(func(ctx context.Context) {
		if err := s.reportBreach(ctx, sandboxID, instance); err != nil && ctx.Err() == nil {
			slog.Warn("cannot tell a chat that its sandbox was stopped", "sandbox", sandboxID, "error", err)
		}
	})
}

// reportBreach logs in the sandbox's chat which limit was exceeded and which files were dropped, unless a turn has already reported it.
func (s *Service) reportBreach(ctx context.Context, sandboxID string, instance *fleet.Instance) error {
	lease, err := s.cfg.Fleet.Acquire(ctx, sandboxID, fleet.Report)
	if err != nil {
		return err
	}
	defer lease.Release()
	c, err := s.cfg.DB.NewestChatOf(ctx, sandboxID)
	if c == nil || instance.BreachReported.Swap(true) {
		return err
	}
	notice := event.Notice{Level: event.Warning, Text: describe(instance.Breach()).Message}
	return s.log.Append(tenant.With(ctx, c.Tenant), c.Key, append([]event.Data{notice}, lease.TakeDropped()...)...)
}
