package chat

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// A Position is the point in a turn's events at which a client's stream resumes. The zero value means that there is nothing to resume.
type Position struct {
	Turn  db.Turn
	After int64 // the last event that the client has
}

// Answers looks a call up in a request. It reports whether the client has seen the call, and returns the client's answer, if any.
type Answers func(event.CallRequested) (answer *event.Answer, seen bool)

// Resume serves a client whose stream ends at each call, and whose next request carries the answers. It answers
// the last turn's pending calls, and returns the position after the last call that the client has seen.
//
// Such a client cannot handle a rejected answer, so an invalid one becomes the call's error and a late one is dropped.
func (s *Service) Resume(ctx context.Context, c Chat, answers Answers) (at Position, _ error) {
	turn, calls, err := s.lastCalls(ctx, c)
	if err != nil {
		return at, err
	}
	for _, call := range calls {
		answer, seen := answers(call.CallRequested)
		if !seen {
			continue
		}
		if at = (Position{turn, call.Seq}); call.End != nil {
			continue
		}
		if answer == nil {
			return at, fault.BadRequest("The call %s (%s) has no answer yet.", call.ID, call.Name)
		}
		_, err := s.Answer(ctx, c, call.ID, *answer)
		if fault.Invalid.Is(err) || fault.TooLarge.Is(err) {
			_, err = s.Answer(ctx, c, call.ID, event.Answer{Error: err.Error()})
		}
		if err != nil && fault.Code(err) != "call_ended" {
			return at, err
		}
	}
	return at, nil
}

// Rejoin serves a client that lost its stream after answering calls by another route. It returns the position
// after the last call that has ended, or else before the first pending call.
func (s *Service) Rejoin(ctx context.Context, c Chat) (at Position, _ error) {
	turn, calls, err := s.lastCalls(ctx, c)
	for _, call := range calls {
		if call.End != nil {
			at = Position{turn, call.Seq}
		} else if at.After == 0 {
			at = Position{turn, call.Seq - 1}
		}
	}
	return at, err
}

// AfterCall returns the position after one of a chat's calls.
func (s *Service) AfterCall(ctx context.Context, c Chat, id string) (Position, error) {
	call, err := s.log.Call(ctx, c.Key, id)
	if err != nil {
		return Position{}, err
	}
	turn, err := s.Turn(ctx, c, call.Turn)
	return Position{turn, call.Seq}, err
}

// LastMessage returns the text with which c's last turn began, or "".
func (s *Service) LastMessage(ctx context.Context, c Chat) (string, error) {
	if c.Turns == 0 {
		return "", nil
	}
	turn, err := s.Turn(ctx, c, c.Turns)
	if err != nil {
		return "", err
	}
	started, err := s.log.Started(ctx, turn)
	return started.Message, err
}

// lastCalls returns the last turn that c had when it was read, and that turn's calls as they are now.
func (s *Service) lastCalls(ctx context.Context, c Chat) (turn db.Turn, calls []eventlog.Call, err error) {
	if c.Turns == 0 {
		return turn, nil, nil
	}
	if turn, err = s.Turn(ctx, c, c.Turns); err == nil {
		calls, err = s.log.Calls(ctx, c.Key, turn.Number)
	}
	return turn, calls, err
}
