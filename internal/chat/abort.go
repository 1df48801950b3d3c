package chat

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/eventlog"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

// Adopt ends the turn that a lost node has left in a sandbox, if there is one.
func (s *Service) Adopt(ctx context.Context, sandboxID string) error {
	cut, err := s.cfg.DB.RunningChatsOf(ctx, sandboxID)
	if err != nil {
		return err
	}
	// The fleet would wait for this very adoption. Until it ends, nothing can move the head.
	return s.abort(ctx, cut, errNodeLost, func(ctx context.Context, id string, record fleet.Recorder) error {
		return record(s.cfg.Fleet.Head(ctx, id))
	})
}

// abort ends the running turns of chats, which nothing is working on.
func (s *Service) abort(ctx context.Context, cut []store.Chat, cause error, files filesOf) error {
	for _, c := range cut {
		ctx := tenant.With(ctx, c.Tenant)
		turn, err := s.cfg.DB.Turn(ctx, c.Key, c.Turns)
		if err != nil {
			return err
		}
		end := eventlog.Ending{Finished: event.TurnFinished{Status: event.Failed, Error: describe(cause)}}
		err = s.endWithFiles(context.WithoutCancel(ctx), Chat{Chat: c}, turn, files, &end, func() error { return s.log.Abort(ctx, turn, end) })
		if err != nil {
			return err
		}
	}
	return nil
}
