package chat

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/eventlog"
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

	// These take effect only if the turn begins.

	// Update, if set, changes the chat as [Service.Update] does.
	Update func(*Chat)
	// ReplaceWaiting cancels a running turn if a call has lost its client: one is pending, or has expired.
	ReplaceWaiting bool
	// Redo, if it is not zero, is a turn that this one replaces. Any that runs is cancelled, and the chat goes back to before it.
	Redo int
	// DiscardUnsaved lets it do so even if the files cannot be saved first.
	DiscardUnsaved bool
}

// Check reports whether a turn could start with the message. With files, it needs no text.
func (m Message) Check() error {
	if m.IdempotencyKey != "" && !isName(m.IdempotencyKey) || m.ID != "" && !isName(m.ID) {
		return fault.BadRequest("An idempotency key or a message's id has at most %d bytes.", maxName)
	}
	if len(m.Files) > MaxAttachments {
		return fault.TooLarge.New("too_large", "The message has more files than the limit of %d.", MaxAttachments)
	}
	if len(m.Files) > 0 && strings.TrimSpace(m.Text) == "" {
		return nil
	}
	return CheckMessage(m.Text)
}

// Send starts a turn, and returns once its first event is stored. A message that is refused has changed nothing.
func (s *Service) Send(ctx context.Context, c Chat, m Message) (store.Turn, error) {
	if err := m.Check(); err != nil {
		return store.Turn{}, err
	}
	t := &turn{Service: s, chat: c, message: m, prompt: driver.Prompt{Message: m.Text}, files: s.newSpool(), releaseSandbox: func() {}}
	t.tally.began = time.Now()
	if strings.TrimSpace(m.Text) == "" {
		t.prompt.Message = "See the attached files."
	}
	defer t.files.close()
	if earlier, err := t.takeClaim(ctx); t.claim == nil {
		t.releaseSandbox()
		return earlier, err
	}
	return t.begin(ctx)
}

// takeClaim sets t.claim, unless a turn is in the way. If that is the message's own, it returns it.
func (t *turn) takeClaim(ctx context.Context) (earlier store.Turn, _ error) {
	for {
		mine, other, err := t.Service.claim(ctx, t.chat)
		if t.claim = mine; mine != nil || err != nil {
			return earlier, err
		}
		if earlier, ok, err := t.repeated(ctx, t.chat, t.message); ok || err != nil {
			return earlier, err
		}
		gives, err := t.givesWay(ctx, other)
		if err == nil && !gives {
			err = other.conflict(t.chat)
		}
		if err == nil {
			err = t.displace(ctx, other)
		}
		if err != nil {
			return earlier, err
		}
	}
}

// givesWay reports whether the message is to cancel a running turn. It cancels only one.
func (t *turn) givesWay(ctx context.Context, running *claim) (bool, error) {
	switch {
	case running.chatKey != t.chat.Key || t.live != nil:
		return false, nil
	case t.message.Redo != 0 || !t.message.ReplaceWaiting:
		return t.message.Redo != 0, nil
	}
	calls, err := t.log.Calls(ctx, t.chat.Key, running.turn.Load().Number)
	return slices.ContainsFunc(calls, func(stored eventlog.Call) bool { return stored.End == nil || stored.End.Reason != "" }), err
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
	if err == nil && !m.couldBe(started) {
		err = fault.Invalid.New("idempotency_key_reused", "That idempotency key started turn %d, with another message.", earlier.Number)
	}
	return earlier, err == nil, err
}

// couldBe reports whether a turn began with this text and files of these names, which may have been numbered.
func (m Message) couldBe(started event.TurnStarted) bool {
	missing := func(f Attachment) bool {
		name := strings.TrimLeft(path.Base(f.Path), "0123456789-") // A repeat may have been uploaded again.
		end := name[max(0, len(name)-200):]                        // A number cuts a long name's front.
		return !slices.ContainsFunc(started.Files, func(placed string) bool { return strings.HasSuffix(placed, end) })
	}
	return started.Message == m.Text && len(started.Files) <= len(m.Files) && !slices.ContainsFunc(m.Files, missing)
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
