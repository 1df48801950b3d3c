package chat

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/store"
)

// A Message starts a turn.
type Message struct {
	ID   string // the client's, if any
	Text string
	// History is what was said before berth had the chat. It counts only for a first turn.
	History []event.EarlierMessage
	Files   []Attachment
	// Keys are used, for this turn, where the operator has none.
	Keys gateway.Keys
	// IdempotencyKey, if set, makes a repeat return the turn that it started before.
	IdempotencyKey string
	// Notices are shown at the start of the turn.
	Notices []event.Notice
	// Pair opens the session of an outside relay.
	Pair relay.Pair
	// CallTimeout, if it is not zero, shortens the chat's for this turn.
	CallTimeout time.Duration
}

// Check reports whether a turn could start with the message. With files, it needs no text.
func (m Message) Check() error {
	if m.IdempotencyKey != "" && !isName(m.IdempotencyKey) || m.ID != "" && !isName(m.ID) {
		return fault.BadRequest("An idempotency key or a message's id has at most %d bytes.", maxName)
	}
	if len(m.Files) > 0 && strings.TrimSpace(m.Text) == "" {
		return nil
	}
	return CheckMessage(m.Text)
}

// Send starts a turn, and returns once its first event is stored.
func (s *Service) Send(ctx context.Context, c Chat, m Message) (store.Turn, error) {
	if err := m.Check(); err != nil {
		return store.Turn{}, err
	}
	mine, other, err := s.claim(ctx, c)
	if err != nil {
		return store.Turn{}, err
	}
	if mine != nil {
		return s.begin(ctx, mine, c, m)
	}
	if earlier, ok, err := s.repeated(ctx, c, m); ok || err != nil {
		return earlier, err
	}
	return store.Turn{}, other.conflict(c)
}

// begin starts the turn, which takes over the claim; or it releases the claim.
func (s *Service) begin(ctx context.Context, mine *claim, c Chat, m Message) (record store.Turn, err error) {
	t := &turn{Service: s, claim: mine, message: m, prompt: driver.Prompt{Message: m.Text}}
	t.tally.began = time.Now()
	if strings.TrimSpace(m.Text) == "" {
		t.prompt.Message = "See the attached files."
	}
	ctx, cancel := context.WithCancelCause(ctx) // Cancel also ends a wait in the queue.
	defer cancel(nil)
	defer context.AfterFunc(mine.ctx, func() { cancel(context.Cause(mine.ctx)) })()
	defer func() {
		if t.events != nil {
			return
		}
		if err != nil && errors.Is(context.Cause(mine.ctx), errCancelled) {
			err = errCancelled // however the step that it cut short has put it
		}
		mine.release()
	}()
	if t.chat, err = s.Reload(ctx, c); err != nil {
		return record, err
	}
	if earlier, ok, err := s.repeated(ctx, c, m); ok || err != nil {
		return earlier, err
	}
	mine.turn.Store(&TurnRef{IdempotencyKey: m.IdempotencyKey, MessageID: m.ID})
	if err := t.chat.Settings.Tools.CheckPair(m.Pair); err != nil {
		return record, err
	}
	t.driver = s.clis.Driver(t.chat.CLI)
	if err := t.admit(ctx); err != nil {
		return record, err
	}
	if t.live, t.releaseSandbox, err = s.cfg.Fleet.Acquire(ctx, c.SandboxID); err != nil {
		return record, err
	}
	t.record = store.Turn{ChatKey: c.Key, Number: t.chat.Turns + 1, Parent: t.chat.Head, FirstSeq: t.chat.LastSeq + 1, IdempotencyKey: m.IdempotencyKey, MessageID: m.ID}
	if t.record.Parent != 0 {
		t.message.History = nil
	}
	mine.turn.Store(&TurnRef{Number: t.record.Number, IdempotencyKey: m.IdempotencyKey, MessageID: m.ID})
	start := t.saveStart(ctx)
	paths, err := t.attach(ctx)
	if err == nil {
		t.events, err = s.log.Begin(ctx, t.record, start, event.TurnStarted{Message: m.Text, Files: paths, MessageID: m.ID, History: t.message.History}, mine.cancel)
	}
	if err != nil {
		t.releaseSandbox()
		return record, err
	}
	t.openBoard()
	close(mine.settled)
	go t.run()
	return t.record, nil
}

// repeated returns the turn that m's idempotency key has started, if any.
func (s *Service) repeated(ctx context.Context, c Chat, m Message) (_ store.Turn, ok bool, _ error) {
	if m.IdempotencyKey == "" {
		return store.Turn{}, false, nil
	}
	earlier, err := s.cfg.DB.TurnByKey(ctx, c.Key, m.IdempotencyKey)
	if fault.NotFound.Is(err) {
		return earlier, false, nil
	}
	if err != nil {
		return earlier, false, err
	}
	started, err := s.log.Started(ctx, earlier)
	if err == nil && started.Message != m.Text {
		err = fault.Invalid.New("idempotency_key_reused", "That idempotency key started turn %d, with another message.", earlier.Number)
	}
	return earlier, err == nil, err
}

// Cancel stops a chat's turn, if it has one, and returns once that has ended.
func (s *Service) Cancel(ctx context.Context, c Chat) error { return s.claimOf(c).stop(ctx) }

// A TurnRef names a turn by each of its fields that is set.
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

// CancelTurn is Cancel if the turn that is running, or waiting to begin, is
// the one named. Otherwise it does nothing. The zero TurnRef names any.
func (s *Service) CancelTurn(ctx context.Context, c Chat, ref TurnRef) error {
	running := s.claimOf(c)
	if running != nil && ref != (TurnRef{}) {
		if turn := running.turn.Load(); turn == nil || !ref.matches(*turn) {
			return nil
		}
	}
	return running.stop(ctx)
}

// CancelIn is Cancel for the turn of whichever chat has one in a sandbox.
func (s *Service) CancelIn(ctx context.Context, sandboxID string) error {
	s.stopWarm(sandboxID)
	s.mu.Lock()
	running := s.claims[sandboxID]
	s.mu.Unlock()
	return running.stop(ctx)
}

// Turn returns the record of one of a chat's turns.
func (s *Service) Turn(ctx context.Context, c Chat, number int) (store.Turn, error) {
	return s.cfg.DB.Turn(ctx, c.Key, number)
}
