package chat

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/space"
)

func (s *Service) register(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns[t.chatKey] = append(s.turns[t.chatKey], t)
}

func (s *Service) unregister(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns[t.chatKey] = slices.DeleteFunc(s.turns[t.chatKey], func(other *turn) bool { return other == t })
	if len(s.turns[t.chatKey]) == 0 {
		delete(s.turns, t.chatKey)
	}
}

func (s *Service) turnsOf(chatKey string) []*turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.turns[chatKey])
}

func (s *Service) allTurns() []*turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(s.turns))...)
}

// Running returns how many turns run or wait to begin.
func (s *Service) Running() int { return len(s.allTurns()) }

// turnRunning is the error with which a running turn's lease refuses conflicting leases.
type turnRunning struct{ turn *turn }

func (turnRunning) Error() string { return "a turn is running" }

// explainConflict converts a turnRunning into an error for c's client. It returns any other error unchanged.
func explainConflict(c Chat, err error) error {
	switch running, ok := errors.AsType[turnRunning](err); {
	case !ok:
		return err
	case running.turn.chatKey != c.Key:
		return fault.Conflict.New("turn_running", "Another chat has a turn running in sandbox %s. Wait for it to finish, or cancel it.", c.SandboxID)
	}
	return fault.Conflict.New("turn_running", "Chat %q has a turn running. Wait for it to finish, or cancel it.", c.ID)
}

// A TurnRef selects the turns that match all of its non-zero fields. The zero TurnRef matches every turn.
type TurnRef struct {
	Number         int
	IdempotencyKey string
	MessageID      string
	// AllowUnnamed lets MessageID also match a turn whose message has no id.
	AllowUnnamed bool
}

func (r TurnRef) matches(turn TurnRef) bool {
	return (r.Number == 0 || r.Number == turn.Number) &&
		(r.IdempotencyKey == "" || r.IdempotencyKey == turn.IdempotencyKey) &&
		(r.MessageID == "" || r.MessageID == turn.MessageID || r.AllowUnnamed && turn.MessageID == "")
}

// Cancel stops the chat's running or queued turns that match ref, and waits until they have ended.
func (s *Service) Cancel(ctx context.Context, c Chat, ref TurnRef) error {
	named := slices.DeleteFunc(s.turnsOf(c.Key), func(t *turn) bool { return !ref.matches(*t.ref.Load()) })
	for _, t := range named {
		t.cancel(errCancelled)
	}
	for _, t := range named {
		select {
		case <-t.done:
		case <-t.stuck:
			return space.ErrFull
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
