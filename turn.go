package berth

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/berth/berth/event"
)

// ErrUnfinished means that a turn's stream broke, and could not be resumed. The
// turn may still be running.
var ErrUnfinished = errors.New("the stream ended before the turn did")

// resumeWindow is how long a broken stream is tried again. It covers a restart.
var resumeWindow = 30 * time.Second

// A Message starts a turn.
type Message struct {
	Text  string       `json:"message"`
	Files []Attachment `json:"files,omitempty"`

	ID      string                 `json:"message_id,omitempty" doc:"Your own name for the message, by which useChat can edit it."`
	History []event.EarlierMessage `json:"history,omitempty" doc:"What was said before berth had the chat. It counts only for a first turn."`
	// The pair of a relay session: both, or neither. An outside relay needs them.
	RelaySessionID string `json:"relay_session_id,omitempty"`
	RelayToken     string `json:"relay_token,omitempty"`
	// IdempotencyKey makes a repeat attach to the turn that it started before.
	// By default each send has a new one.
	IdempotencyKey string `json:"-"`
}

// An Attachment is a file that comes with a message; the model is shown it if
// it is an image. It has a Path, or else a Name with Content or a URL.
type Attachment struct {
	Path    string `json:"path,omitempty" doc:"Of a file that is in the sandbox already, relative to /workspace."`
	Name    string `json:"name,omitempty" doc:"To save it under, in ./uploads."`
	Content []byte `json:"content_base64,omitzero" required:"false"`
	URL     string `json:"url,omitempty" doc:"A data URL, or one that the chat's network policy allows."`
}

// Send starts a turn, and yields its events up to [event.TurnFinished]. A turn
// that fails says so in that event; an error is about the request or the
// connection, and is the last thing yielded. A broken stream is resumed with no
// gap and no repeat.
//
// The turn starts when the loop does. Leaving the loop, or ending ctx, does
// not stop it: [Chat.Cancel] does.
func (c *Chat) Send(ctx context.Context, text string) iter.Seq2[event.Event, error] {
	return c.SendMessage(ctx, Message{Text: text})
}

// SendMessage is [Chat.Send] with more to say.
func (c *Chat) SendMessage(ctx context.Context, m Message) iter.Seq2[event.Event, error] {
	if m.IdempotencyKey == "" {
		m.IdempotencyKey = rand.Text()
	}
	return func(yield func(event.Event, error) bool) {
		open := func(after int64) (*http.Response, error) {
			if after > 0 {
				return c.openEvents(ctx, after, true)
			}
			return c.client.sendJSON(ctx, http.MethodPost, c.path("/turns"), m, http.Header{"Idempotency-Key": {m.IdempotencyKey}})
		}
		err := resume(ctx, 0, open, func(e event.Event) bool {
			_, last := e.Data.(event.TurnFinished)
			return yield(e, nil) && !last
		})
		if err != nil {
			yield(event.Event{}, err)
		}
	}
}

// Events yields the stored events that come after a sequence number.
func (c *Chat) Events(ctx context.Context, after int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		resp, err := c.openEvents(ctx, after, false)
		if err == nil {
			defer resp.Body.Close()
			err = decodeLines(resp.Body, func(e event.Event) bool { return yield(e, nil) })
		}
		if err != nil && !errors.Is(err, errEnded) {
			yield(event.Event{}, err)
		}
	}
}

// Follow is like [Chat.Events], but goes on with live events, of any turn,
// until ctx ends. A broken stream is resumed.
func (c *Chat) Follow(ctx context.Context, after int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		open := func(after int64) (*http.Response, error) { return c.openEvents(ctx, after, true) }
		if err := resume(ctx, after, open, func(e event.Event) bool { return yield(e, nil) }); err != nil {
			yield(event.Event{}, err)
		}
	}
}

func (c *Chat) openEvents(ctx context.Context, after int64, follow bool) (*http.Response, error) {
	return c.client.send(ctx, http.MethodGet, c.path(fmt.Sprintf("/events?after=%d&follow=%t", after, follow)), nil, nil)
}

// resume passes events to handle until it returns false, and opens the stream
// again whenever it breaks. A failure to open it the first time is final.
func resume(ctx context.Context, after int64, open func(after int64) (*http.Response, error), handle func(event.Event) bool) error {
	var healthy time.Time // when the stream last showed that it works
	for delay := time.Duration(0); ; delay = min(2*delay+50*time.Millisecond, 2*time.Second) {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		resp, err := open(after)
		if err == nil {
			opened, progressed := time.Now(), healthy.IsZero()
			err = decodeLines(resp.Body, func(e event.Event) bool {
				after, progressed = e.Seq, true
				return handle(e)
			})
			_ = resp.Body.Close()
			if progressed || time.Since(opened) > time.Second {
				healthy, delay = time.Now(), 0
			}
		}
		problem, refused := errors.AsType[*Error](err)
		switch {
		case err == nil || healthy.IsZero():
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case refused && problem.Status < http.StatusInternalServerError, time.Since(healthy) > resumeWindow:
			return fmt.Errorf("%w: %w", ErrUnfinished, err)
		}
	}
}

var errEnded = errors.New("the server closed the stream")

// decodeLines passes NDJSON values to handle. It returns nil only if handle ends it.
func decodeLines[T any](r io.Reader, handle func(T) bool) error {
	for dec := json.NewDecoder(r); ; {
		var v T
		if err := dec.Decode(&v); err == io.EOF {
			return errEnded
		} else if err != nil {
			return err
		}
		if !handle(v) {
			return nil
		}
	}
}
