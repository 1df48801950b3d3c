package chat

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

// The causes that [Service.Recover] can give.
var (
	ErrRestarted = fault.Failed.New("server_stopped", "The server stopped during this turn, and has been restarted.")
	ErrNodeLost  = fault.Failed.New("server_stopped", "The node that ran this turn was lost. The chat goes on from its last checkpoint.")
)

// Recover fails the turn, if any, that a crashed server or lost node left running in a sandbox, and checkpoints
// the files that survive here. Call it only while taking the sandbox over, when nothing else uses it.
func (s *Service) Recover(ctx context.Context, sandboxID string, cause error) error {
	interrupted, err := s.cfg.DB.RunningChatsOf(ctx, sandboxID)
	if len(interrupted) == 0 {
		return err
	}
	lease := s.cfg.Fleet.Adopt(ctx, sandboxID)
	defer lease.Release()
	for _, c := range interrupted {
		ctx := tenant.With(ctx, c.Tenant)
		turn, err := s.cfg.DB.Turn(ctx, c.Key, c.Turns)
		if err != nil {
			return err
		}
		end := eventlog.Ending{Finished: event.TurnFinished{Status: event.Failed, Error: describe(cause)}}
		err = s.endWithFiles(context.WithoutCancel(ctx), Chat{Chat: c}, turn, lease, &end, func() error { return s.log.Abort(ctx, turn, end) })
		if err != nil {
			return err
		}
	}
	return nil
}
