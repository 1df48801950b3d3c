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

// Recover ends the turn that an earlier server has left in a sandbox, if there is one, with whatever files
// survive here. This server must be taking the sandbox over, so that nothing else works on it.
func (s *Service) Recover(ctx context.Context, sandboxID string, cause error) error {
	cut, err := s.cfg.DB.RunningChatsOf(ctx, sandboxID)
	if len(cut) == 0 {
		return err
	}
	lease := s.cfg.Fleet.Adopt(ctx, sandboxID)
	defer lease.Release()
	for _, c := range cut {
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
