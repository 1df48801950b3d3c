package e2e

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	berthserver "github.com/berth/berth/internal/server"
	tb "github.com/berth/berth/internal/testbed"
)

// A fussy driver has trouble with the sessions that it resumes, in the way that the chat's variable TROUBLE says.
type fussy struct {
	driver.Driver
	crashed *atomic.Bool
}

var errCrashed = fault.Failed.New("cli_crashed", "It has crashed.")

func (d fussy) Start(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (driver.Session, error) {
	trouble := opts.Env["TROUBLE"]
	if opts.Session == "" && trouble != "any prompt crashes" {
		trouble = ""
	}
	switch {
	case trouble == "start crashes", trouble == "start crashes once" && !d.crashed.Swap(true):
		return nil, errCrashed
	case trouble == "start hangs":
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	session, err := d.Driver.Start(ctx, box, opts)
	return fussySession{session, trouble}, err
}

type fussySession struct {
	driver.Session
	trouble string
}

func (s fussySession) Turn(ctx context.Context, prompt driver.Prompt, emit func(event.Data)) (driver.Result, error) {
	switch s.trouble {
	case "prompt crashes", "any prompt crashes":
		return driver.Result{}, errCrashed
	case "prompt is refused":
		return driver.Result{}, driver.Failed("stub", "unknown kind of record")
	case "prompt hangs":
		<-ctx.Done()
		return driver.Result{}, context.Cause(ctx)
	}
	return s.Session.Turn(ctx, prompt, emit)
}

// goesOn checks that a chat's next turn completes and knows of mark, and whether it says that the session was lost.
func goesOn(t *testing.T, chat *berth.Chat, mark string, lost bool) {
	t.Helper()
	probe := unique()
	tb.Equal(t, "the session is said to be lost", strings.Contains(say(t, chat, "TEXT "+probe).notices(), "could not resume"), lost)
	tb.Equal(t, "the model knows of the first turn", scriptedModel.Last(probe).Has(mark), true)
}

func TestUnusableSession(t *testing.T) {
	t.Parallel()
	s := (&server{inProcess: true, adjust: func(cfg *berthserver.Config) {
		for i, d := range cfg.Drivers {
			cfg.Drivers[i] = fussy{d, new(atomic.Bool)}
		}
	}}).launch(t, "--stall-timeout=3s")
	for trouble, want := range map[string]struct {
		failure string
		lost    bool
	}{
		"start crashes": {"", true}, "prompt crashes": {"", true}, "prompt is refused": {"", true},
		"start hangs": {"cli_stalled", true}, "prompt hangs": {"cli_stalled", true},
		"start crashes once": {"", false}, "any prompt crashes": {"cli_crashed", false},
	} {
		t.Run(trouble, func(t *testing.T) {
			t.Parallel()
			chat, mark := s.chat(t, berth.ChatOptions{}), unique()
			say(t, chat, "TEXT "+mark)
			set := func(trouble string) { // which starts the CLI again
				s.request(t, "PATCH", "/v1/chats/"+chat.ID, marshal(object{"env": object{"TROUBLE": trouble}})).is(t, 200)
			}
			if set(trouble); want.failure != "" {
				try(t, chat, "TEXT").failed(t, want.failure)
			}
			if want.failure != "" && !want.lost {
				set("none")
			}
			goesOn(t, chat, mark, want.lost)
		})
	}
}

// What a CLI cannot read stands in for what another version of it has written. A CLI may pass over such records, and say that it has resumed.
func TestSessionInAnotherFormat(t *testing.T) {
	t.Parallel()
	const unknownRecords = `sed -i '2,$s/.*/{"type": "from_the_future"}/' $f`
	changes := []string{unknownRecords}
	if os.Getenv("BERTH_TEST_FULL") != "" {
		changes = append(changes, "head -c 3000 /dev/urandom > $f", ": > $f", `echo '{"format": 99}' > $f`)
	}
	eachCLI(t, func(t *testing.T, cli berth.CLI) {
		s := sharedBinary(t)
		chat, mark := s.chat(t, berth.ChatOptions{CLI: cli}), unique()
		say(t, chat, "TEXT "+mark)
		upgrade := func(change string) { // Codex's databases go with its version.
			shell(t, chat, `kill -9 -1; rm -rf /run/berth/state/*; for f in $(grep -rls `+mark+` ~ | grep -E 'jsonl?$|\.db'); do `+change+"; done")
			s.request(t, "PATCH", "/v1/chats/"+chat.ID, marshal(object{"env": object{"START": unique()}})).is(t, 200)
		}
		if cli == berth.Codex {
			upgrade("true")
			goesOn(t, chat, mark, false)
		}
		for _, change := range changes {
			upgrade(change)
			goesOn(t, chat, mark, true)
		}
	})
}
