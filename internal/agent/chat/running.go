package chat

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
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

// running returns the chat's turn that has begun and not been released, or nil.
func (s *Service) running(chatKey string) *turn {
	for _, t := range slices.Backward(s.turnsOf(chatKey)) { // Newest first: a later turn replaces an earlier one.
		if t.ref.Load().Number != 0 {
			return t
		}
	}
	return nil
}

// Running returns how many turns are at work or wait to begin.
func (s *Service) Running() int {
	return len(slices.DeleteFunc(s.allTurns(), func(t *turn) bool { return t.paused.Load() }))
}

// turnRunning is the error with which a running turn's lease refuses conflicting leases.
type turnRunning struct {
	turn  *turn
	lease *fleet.Lease // nil if the turn is paused
}

func (turnRunning) Error() string { return "a turn is running" }

// explainConflict converts a turnRunning into an error for c's client. It returns any other error unchanged.
func explainConflict(c Chat, err error) error {
	switch running, ok := errors.AsType[turnRunning](err); {
	case !ok:
		return err
	case running.turn.chatKey != c.Key:
		return fault.Conflict.New("turn_running", "Another chat has a turn running in sandbox %s. Wait for it to finish, or cancel it.", c.SandboxID)
	}
	return errBusy(c)
}

func errBusy(c Chat) error {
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

// Cancel stops the chat's turns that match ref and run or wait to begin, and waits until they have ended. It withdraws a
// posted message that ref names. Any other waiting message then runs.
func (s *Service) Cancel(ctx context.Context, c Chat, ref TurnRef) error {
	turns := s.turnsOf(c.Key)
	withdrawn, err := s.cancelPosted(ctx, c, &ref)
	if err != nil {
		return err
	}
	if !withdrawn { // Otherwise the next message may just have begun, which was not meant.
		turns = s.turnsOf(c.Key)
	}
	named := slices.DeleteFunc(turns, func(t *turn) bool { return !ref.matches(*t.ref.Load()) })
	for _, t := range named {
		t.cancel(errCancelled)
	}
	for _, t := range named {
		if err := t.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// cancelPosted withdraws the posted message that ref names. If a turn already has that, it makes ref name the turn.
func (s *Service) cancelPosted(ctx context.Context, c Chat, ref *TurnRef) (withdrawn bool, _ error) {
	m, err := s.namedPost(ctx, c, *ref)
	if err == nil && m.Status == db.Waiting {
		if err = s.withdraw(ctx, c, m); !errors.Is(err, db.ErrNotWaiting) {
			return err == nil, err
		}
		m, err = s.cfg.DB.Message(ctx, c.Key, m.ID)
	}
	if running := s.running(c.Key); running != nil && (m.Status == db.Waiting || m.Turn == running.ref.Load().Number) {
		running.steering.unwanted.Store(m.Seq, true) // If it still waits, it is on its way to the CLI.
		*ref = TurnRef{Number: running.ref.Load().Number}
	}
	return false, err
}

// namedPost returns the posted message that ref names, or a zero one. With no names and no turn, that is the one about to begin.
func (s *Service) namedPost(ctx context.Context, c Chat, ref TurnRef) (m db.Message, err error) {
	switch {
	case ref.Number != 0:
	case ref.IdempotencyKey != "":
		m, err = s.cfg.DB.MessageByKey(ctx, c.Key, ref.IdempotencyKey)
	case ref.MessageID != "":
		m, err = s.cfg.DB.Message(ctx, c.Key, ref.MessageID)
	case s.running(c.Key) == nil:
		var queue []db.Message
		if queue, err = s.cfg.DB.Queue(ctx, c.Key); len(queue) > 0 {
			m = queue[0]
		}
	}
	if fault.NotFound.Is(err) || ref.MessageID != "" && ref.MessageID != m.ID && err == nil {
		return db.Message{}, nil
	}
	return m, err
}

// wait returns once the turn has been released.
func (t *turn) wait(ctx context.Context) error {
	select {
	case <-t.done:
		return nil
	case <-t.stuck:
		return space.ErrFull
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
