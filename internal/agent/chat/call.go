package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
)

// Board returns the pending calls of a chat's running turn. If no turn is running, the board is closed and empty.
func (s *Service) Board(c Chat) *call.Board {
	for _, t := range slices.Backward(s.turnsOf(c.Key)) { // Newest first: a later turn replaces an earlier one.
		if board := t.calls.Load(); board != nil {
			return board
		}
	}
	closed := call.NewBoard(call.Timeouts{}, nil)
	closed.Close(event.TurnEnded)
	return closed
}

// Ask sends a call to the client of a chat's running turn, and waits until the call ends. With no turn it fails with [call.ErrClosed].
func (s *Service) Ask(ctx context.Context, c Chat, q call.Question) (event.CallAnswered, error) {
	if q.ID != "" { // Refuse a reused id, so that an old answer is never taken for the new call's.
		if _, err := s.log.Call(ctx, c.Key, q.ID); !fault.NotFound.Is(err) {
			return event.CallAnswered{}, cmp.Or(err, error(call.ErrIDInUse))
		}
	}
	return s.Board(c).Ask(ctx, q)
}

// Answer answers a call. If the call was already answered, it returns the first answer.
func (s *Service) Answer(ctx context.Context, c Chat, id string, a event.Answer) (event.CallAnswered, error) {
	if a.Remember {
		return s.answerAndRemember(ctx, c, id, a)
	}
	return s.answer(ctx, c, id, a)
}

func (s *Service) answer(ctx context.Context, c Chat, id string, a event.Answer) (event.CallAnswered, error) {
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
	case stored.End == nil && s.Draining(): // Its turn is left to the next server.
		return event.CallAnswered{}, s.cfg.Fleet.Refusal()
	case stored.End == nil: // The call's end could not be stored, so the turn is failing.
		return event.CallAnswered{}, fault.Conflict.New("call_ended", "The call's turn is ending.")
	case stored.End.Reason != "":
		return *stored.End, fault.Conflict.New("call_ended", "%s", stored.End.Error)
	}
	return *stored.End, nil
}

// Pending returns the unanswered calls up to c.LastSeq. A client finds later calls in the events after that.
func (s *Service) Pending(ctx context.Context, c Chat) ([]eventlog.Call, error) {
	if !c.Running {
		return nil, nil
	}
	calls, err := s.log.Calls(ctx, c.Key, c.Turns)
	return slices.DeleteFunc(calls, func(stored eventlog.Call) bool { return stored.End != nil || stored.Seq > c.LastSeq }), err
}

// Claim claims the running turn's calls of some names for a client, as [call.Claims.Claim] does.
func (s *Service) Claim(ctx context.Context, c Chat, client, messageID string, names []string) (*call.Claim, error) {
	if t := s.running(c.Key); t != nil {
		return t.claims.Claim(ctx, client, messageID, names)
	}
	return nil, call.ErrClosed
}

// SetPageTools replaces the client tools that come from the user's page.
func (s *Service) SetPageTools(ctx context.Context, c Chat, page []tools.Client) error {
	if !c.Settings.Tools.WebMCP {
		return fault.Forbidden.New("webmcp_off", "A page can add tools only to a chat that has tools.webmcp.")
	}
	_, err := s.Update(ctx, c, func(c *Chat) {
		if c.Settings.Tools.WebMCP { // It may just have been turned off.
			c.Settings.Tools.Page = page
		}
	})
	return err
}

// How long a call waits, unless someone has said otherwise.
const (
	toolTimeout   = 15 * time.Minute
	personTimeout = 7 * 24 * time.Hour
)

func (s *Service) callTimeout(c Chat) time.Duration {
	return cmp.Or(c.Settings.CallTimeout, s.cfg.CallTimeout, toolTimeout)
}

// openBoard lets the turn make calls. Each call and answer is stored before it takes effect.
func (t *turn) openBoard() {
	timeouts := call.Timeouts{Tool: t.callTimeout(t.chat), Person: cmp.Or(t.chat.Settings.CallTimeout, t.cfg.WaitTimeout, t.cfg.CallTimeout, personTimeout)}
	if most := t.message.CallTimeout; most != 0 {
		timeouts = call.Timeouts{Tool: min(timeouts.Tool, most), Person: min(timeouts.Person, most)}
	}
	t.calls.Store(call.NewBoard(timeouts, func(data event.Data) error {
		t.events.Emit(data)
		return t.events.Sync()
	}))
}
