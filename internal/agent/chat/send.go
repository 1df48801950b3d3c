package chat

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
)

// A Message starts a turn.
type Message struct {
	ID   string // the client's, if any
	Text string
	// History is what was said before berth had the chat. It counts only for a first turn.
	History []event.EarlierMessage
	Files   []Attachment
	// Keys are used, for this turn, where the operator has none.
	Keys model.Keys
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
	for _, f := range m.Files {
		if _, err := f.place(); err != nil {
			return err
		}
	}
	if len(m.Files) > 0 && strings.TrimSpace(m.Text) == "" {
		return nil
	}
	return CheckMessage(m.Text)
}

// Send starts a turn, and returns once its first event is stored. A message that is refused has changed nothing.
// One that repeats an earlier message's idempotency key returns that one's turn.
func (s *Service) Send(ctx context.Context, c Chat, m Message) (db.Turn, error) {
	if err := m.Check(); err != nil {
		return db.Turn{}, err
	}
	t := s.newTurn(ctx, c, m)
	defer t.files.Close()
	err := t.begin(ctx)
	if err == nil {
		go t.run() // Close waits for it.
		return t.record, nil
	}
	if errors.Is(context.Cause(t.ctx), errCancelled) || errors.Is(err, fleet.ErrCancelled) {
		err = errCancelled // however the step that it cut short has put it
	}
	t.release()
	if errors.Is(err, errRepeat) || errors.Is(err, errCancelled) {
		if earlier, ok, err := s.repeated(ctx, c, m); ok || err != nil {
			return earlier, err
		}
	}
	return db.Turn{}, explainConflict(c, err)
}

// errRepeat ends the admission of a message that has started a turn before.
var errRepeat = errors.New("the message is a repeat")

func (t *turn) checkRepeat(ctx context.Context) error {
	_, ok, err := t.repeated(ctx, t.chat, t.message)
	if ok {
		return errRepeat
	}
	return err
}

// repeated returns the turn that m's idempotency key has started, if any.
func (s *Service) repeated(ctx context.Context, c Chat, m Message) (_ db.Turn, ok bool, _ error) {
	if m.IdempotencyKey == "" {
		return db.Turn{}, false, nil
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
		place, _ := f.place()
		name := strings.TrimLeft(path.Base(place), "0123456789-") // A repeat may have been uploaded again.
		end := name[max(0, len(name)-200):]                       // A number cuts a long name's front.
		return !slices.ContainsFunc(started.Files, func(placed string) bool { return strings.HasSuffix(placed, end) })
	}
	return started.Message == m.Text && len(started.Files) <= len(m.Files) && !slices.ContainsFunc(m.Files, missing)
}

// Turn returns the record of one of a chat's turns.
func (s *Service) Turn(ctx context.Context, c Chat, number int) (db.Turn, error) {
	return s.cfg.DB.Turn(ctx, c.Key, number)
}
