// Package trial tries a CLI on the core of the driver contract, for "berth doctor --cli". It is a client of a server that has the scripted model.
package trial

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

const (
	// stepTimeout bounds a step, of which the longest starts a CLI and takes three turns.
	stepTimeout = 3 * time.Minute
	// maxPrinted is how many of the last lines of a CLI's stderr a failure shows.
	maxPrinted = 20
)

// A Trial is one CLI's. Its steps go on from each other, so they run in order.
type Trial struct {
	Client     *berth.Client
	CLI        driver.Info
	SnapshotID string // empty for the default one
	Configured bool   // The operator has described it, and can mend that.

	chat    *berth.Chat // the one in use
	turn    turn        // the latest
	printed string      // by the CLI, during this step
}

// A Step is one part of the contract.
type Step struct {
	Name string
	// Needs is the feature without which it is not tried.
	Needs driver.Feature
	// Vital says that no later step can pass if this one fails.
	Vital bool

	run  func(*Trial, context.Context) (found string, _ error)
	hint string // what to change in the CLI's table if it fails
}

// Run takes a step, and says what it has found. An error has the CLI's own words, and the setting that is likely at fault.
func (t *Trial) Run(ctx context.Context, step Step) (found string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, fmt.Errorf("it was not done after %s", stepTimeout))
	defer cancel()
	t.turn, t.printed = turn{}, ""
	if found, err = step.run(t, ctx); err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return found, err
	}
	lines := append([]string{err.Error()}, t.turn.notices...)
	if printed := strings.TrimSpace(t.printed); !strings.Contains(err.Error(), printed) {
		last := strings.Split(printed, "\n")
		lines = append(lines, "The CLI printed:\n  "+strings.Join(last[max(len(last)-maxPrinted, 0):], "\n  "))
	}
	if t.Configured {
		lines = append(lines, fmt.Sprintf("In [clis.%s]: %s", t.CLI.Name, t.hint(step, err)))
	}
	return "", errors.New(strings.Join(lines, "\n"))
}

func (t *Trial) hint(step Step, err error) string {
	switch {
	case errors.Is(err, errUnreported):
		return "try another version in package: no setting stands in for the kind, name and rawInput of ACP's tool calls."
	case !step.Vital:
		return step.hint
	case t.turn.Usage.InputTokens > 0:
		return "the model has answered, so check that command makes it speak ACP, with no question at the terminal."
	case t.CLI.Package == "":
		return step.hint + "\nWith no package, the snapshot must have the program of command."
	}
	return step.hint
}

// use puts a chat in place of the one in use, whose CLI it ends.
func (t *Trial) use(ctx context.Context, chat *berth.Chat, err error) error {
	if err != nil {
		return err
	}
	if t.chat != nil {
		err = t.chat.Delete(ctx)
	}
	t.chat = chat
	return err
}

func (t *Trial) newChat(ctx context.Context, opts berth.ChatOptions) error {
	opts.CLI, opts.SnapshotID = berth.CLI(t.CLI.Name), t.SnapshotID
	chat, err := t.Client.NewChat(ctx, opts)
	return t.use(ctx, chat, err)
}

// A turn is what a client has seen of one.
type turn struct {
	event.TurnFinished
	number  int
	text    string
	tools   []event.ToolKind
	calls   int
	notices []string
}

func (t *turn) add(e event.Event) {
	switch t.number = e.Turn; data := e.Data.(type) {
	case event.TextDelta:
		t.text += data.Text
	case event.ToolStarted:
		t.tools = append(t.tools, data.Kind)
	case event.CallRequested:
		t.calls++
	case event.Notice:
		if data.Level == event.Warning {
			t.notices = append(t.notices, data.Text)
		}
	case event.TurnFinished:
		t.TurnFinished = data
	}
}

// send takes a turn, which must end with a status. react, if not nil, is shown each event.
func (t *Trial) send(ctx context.Context, message string, want event.Status, react func(event.Data) error) error {
	t.turn = turn{}
	defer t.endTurn(ctx)
	for e, err := range t.chat.Send(ctx, message) {
		if err != nil {
			return err
		}
		if t.turn.add(e); react != nil {
			if err := react(e.Data); err != nil {
				return err
			}
		}
	}
	switch {
	case t.turn.Error != nil:
		return t.turn.Error
	case t.turn.Status != want:
		return fmt.Errorf("the turn ended as %s, and not as %s", t.turn.Status, want)
	}
	return nil
}

// endTurn stops the turn if it still runs, and keeps what the CLI has printed.
func (t *Trial) endTurn(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	_ = t.chat.Cancel(ctx) // If that fails, so does the next step.
	if record, err := t.chat.Turn(ctx, t.turn.number); err == nil {
		t.printed += record.Diagnostics
	}
}

// say takes a turn whose answer must have some text.
func (t *Trial) say(ctx context.Context, message, want string, react func(event.Data) error) error {
	if err := t.send(ctx, message, event.Completed, react); err != nil {
		return err
	}
	if !strings.Contains(t.turn.text, want) {
		return fmt.Errorf("the answer should have had %q, and was %.300q", want, t.turn.text)
	}
	return nil
}

// answering returns a function for [Trial.send] that gives each call this answer.
func (t *Trial) answering(ctx context.Context, answer event.Answer) func(event.Data) error {
	return func(data event.Data) (err error) {
		if call, ok := data.(event.CallRequested); ok {
			_, err = t.chat.Answer(ctx, call.ID, answer)
		}
		return err
	}
}
