package chat

import (
	"cmp"
	"context"
	"encoding/json"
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
	ID      string // the client's id for the message, if any
	Unnamed bool   // berth has made the id, so no page knows the message as its own.
	Text    string
	// History is an earlier conversation that the client imports. It is ignored except in a first turn.
	History []event.EarlierMessage
	Files   []Attachment
	// Mode is how the agent works, in this turn only.
	Mode event.Mode
	// Effort, if set, replaces the chat's in this turn.
	Effort event.Effort `json:",omitempty"`
	// OutputSchema, if set, is the JSON Schema of the result with which the turn must end.
	OutputSchema json.RawMessage `json:",omitempty"`
	// PageInstructions are what the user's page tells the agent in this turn. They have a user's authority, and not the app's.
	PageInstructions string `json:"-"`
	// Keys are model keys for this turn only, used for providers for which the operator has none.
	Keys model.Keys `json:"-"`
	// IdempotencyKey, if set, makes a repeated message return the turn that the first one started.
	IdempotencyKey string
	// Notices are shown at the start of the turn.
	Notices []event.Notice
	// Pair is the session id and token for an external relay.
	Pair relay.Pair
	// CallTimeout, if it is not zero, shortens the chat's call timeout for this turn.
	CallTimeout time.Duration
	// Origin is set for a message that waits in the queue. By default it is the present request.
	Origin Origin `json:",omitzero"`

	// The remaining fields take effect only if the turn begins.

	// Update, if set, changes the chat as [Service.Update] does.
	Update func(*Chat) `json:"-"`
	// ReplaceWaiting cancels a running turn that seems to have lost its client, because one of its calls is pending or went unanswered.
	ReplaceWaiting bool
	// Redo, if it is not zero, is the number of a turn to replace. Any running turn is cancelled, and the chat is rewound to before that turn.
	Redo int
	// DiscardUnsaved lets Redo rewind even if the current files cannot be saved first.
	DiscardUnsaved bool

	compact bool       // see [Service.Compact]
	posted  db.Message // its record, if it comes from the queue
}

// setsTurn reports whether the message says anything about its turn as a whole, but for its mode.
func (m Message) setsTurn() bool {
	return len(m.History)+len(m.Effort)+len(m.OutputSchema) > 0
}

// Check reports whether a turn could start with the message. With files, it needs no text.
func (m Message) Check() error {
	if m.IdempotencyKey != "" && !isName(m.IdempotencyKey) || m.ID != "" && !isName(m.ID) {
		return fault.BadRequest("An idempotency key or a message's id has at most %d bytes.", maxName)
	}
	if err := cmp.Or(m.checkMode(), m.checkOutputSchema(), checkEffort(m.Effort)); err != nil {
		return err
	}
	if size := len(m.Text) + len(m.OutputSchema) + len(m.PageInstructions); m.PageInstructions != "" && size > maxMessage {
		return fault.TooLarge.New("too_large", "The message and the page's instructions have %d bytes, and the limit is %d.", size, maxMessage)
	}
	if len(m.Files) > MaxAttachments {
		return fault.TooLarge.New("too_large", "The message has more files than the limit of %d.", MaxAttachments)
	}
	for _, f := range m.Files {
		if _, err := f.destination(); err != nil {
			return err
		}
	}
	if m.compact || len(m.Files) > 0 && strings.TrimSpace(m.Text) == "" {
		return nil
	}
	return CheckMessage(m.Text)
}

// Send starts a turn, and returns once its first event is stored. A refused message changes nothing. A message
// that repeats an idempotency key returns the turn that the key started.
func (s *Service) Send(ctx context.Context, c Chat, m Message) (db.Turn, error) {
	if err := m.Check(); err != nil {
		return db.Turn{}, err
	}
	t := s.newTurn(ctx, c, m, s.startStopwatch(ctx, c, m))
	defer t.files.Close()
	err := t.begin(t.stopwatch.context(ctx))
	if err == nil {
		go t.run() // Service.Close waits for this goroutine.
		return t.record, nil
	}
	if errors.Is(context.Cause(t.ctx), errCancelled) || errors.Is(err, fleet.ErrCancelled) {
		err = errCancelled // whatever error the interrupted step returned
	}
	t.release()
	// A twin of this message may have begun its turn meanwhile.
	if _, running := errors.AsType[turnRunning](err); running || errors.Is(err, errRepeat) || errors.Is(err, errCancelled) {
		if earlier, ok, err := s.repeated(ctx, c, m); ok || err != nil {
			return earlier, err
		}
	}
	return db.Turn{}, explainConflict(c, err)
}

// errRepeat stops the admission of a message whose idempotency key has already started a turn.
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

// couldBe reports whether started has this message's text and file names, allowing for the numbers that uploads add to names.
func (m Message) couldBe(started event.TurnStarted) bool {
	missing := func(f Attachment) bool {
		dest, _ := f.destination()
		name := strings.TrimLeft(path.Base(dest), "0123456789-") // A repeat may have been uploaded again.
		end := name[max(0, len(name)-200):]                      // Numbering truncates the front of a long name.
		return !slices.ContainsFunc(started.Files, func(placed string) bool { return strings.HasSuffix(placed, end) })
	}
	return m.asksAs(started) && started.Message == m.Text && len(started.Files) <= len(m.Files) && !slices.ContainsFunc(m.Files, missing)
}

// Turn returns the record of one of a chat's turns.
func (s *Service) Turn(ctx context.Context, c Chat, number int) (db.Turn, error) {
	return s.cfg.DB.Turn(ctx, c.Key, number)
}
