package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
)

// Board returns the calls of a chat's running turn. With no turn, it is closed and empty.
func (s *Service) Board(c Chat) *call.Board {
	for _, t := range slices.Backward(s.turnsOf(c.Key)) { // One that has begun later has replaced any before it.
		if board := t.calls.Load(); board != nil {
			return board
		}
	}
	closed := call.NewBoard(0, nil)
	closed.Close(event.TurnEnded)
	return closed
}

// Ask makes a call in a chat's running turn, and waits for its end. With no turn it fails with [call.ErrClosed].
func (s *Service) Ask(ctx context.Context, c Chat, q call.Question) (event.CallAnswered, error) {
	if q.ID != "" { // An old answer must never pass for the answer to a new call.
		if _, err := s.log.Call(ctx, c.Key, q.ID); !fault.NotFound.Is(err) {
			return event.CallAnswered{}, cmp.Or(err, error(call.ErrIDInUse))
		}
	}
	return s.Board(c).Ask(ctx, q)
}

// Answer answers a call. If a client has done so before, it returns that answer.
func (s *Service) Answer(ctx context.Context, c Chat, id string, a event.Answer) (event.CallAnswered, error) {
	board := s.Board(c)
	asked, _ := board.Pending(id)
	if answered, err := board.Answer(id, a); !errors.Is(err, call.ErrNotPending) {
		if err == nil && asked.Kind == event.Approval {
			action := "approval.denied"
			if *answered.Approved {
				action = "approval.granted"
			}
			s.cfg.Accounts.Record(ctx, action, c.ID, fmt.Sprintf("%s %s", asked.Name, asked.Input))
		}
		return answered, err
	}
	stored, err := s.log.Call(ctx, c.Key, id)
	switch {
	case err != nil:
		return event.CallAnswered{}, err
	case stored.End == nil: // Its end could not be stored, so its turn is failing.
		return event.CallAnswered{}, fault.Conflict.New("call_ended", "The call's turn is ending.")
	case stored.End.Reason != "":
		return *stored.End, fault.Conflict.New("call_ended", "%s", stored.End.Error)
	}
	return *stored.End, nil
}

// Pending returns the calls up to c.LastSeq that wait for an answer. Later ones are in the events after it.
func (s *Service) Pending(ctx context.Context, c Chat) ([]eventlog.Call, error) {
	if !c.Running {
		return nil, nil
	}
	calls, err := s.log.Calls(ctx, c.Key, c.Turns)
	return slices.DeleteFunc(calls, func(stored eventlog.Call) bool { return stored.End != nil || stored.Seq > c.LastSeq }), err
}

func (s *Service) callTimeout(c Chat) time.Duration {
	return cmp.Or(c.Settings.CallTimeout, s.cfg.CallTimeout)
}

// openBoard lets the turn make calls. Each is stored before anything follows from it.
func (t *turn) openBoard() {
	timeout := t.callTimeout(t.chat)
	t.calls.Store(call.NewBoard(min(timeout, cmp.Or(t.message.CallTimeout, timeout)), func(data event.Data) error {
		t.events.Emit(data)
		return t.events.Sync()
	}))
}

// approve is the turn's [driver.Approver].
func (t *turn) approve(tool event.ToolStarted, decide func(denial string)) {
	if t.chat.Settings.Tools.NoShell {
		decide("This agent cannot run commands or edit files.")
		return
	}
	q := call.Question{CallRequested: event.CallRequested{Kind: event.Approval, Name: string(tool.Kind), Input: tool.Input, ToolID: tool.ID}}
	_, err := t.calls.Load().Post(q, func(a event.CallAnswered) {
		switch {
		case *a.Approved:
			decide("")
		case a.Reason != "":
			decide(a.Error)
		default:
			decide(strings.TrimSpace(fmt.Sprintf("The user denied this %s, so it was not carried out. %s", tool.Kind, a.Error)))
		}
	})
	if err != nil {
		decide("Approval could not be asked for. " + err.Error())
	}
}
