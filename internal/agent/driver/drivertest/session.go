package drivertest

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/agent/driver"
	tb "github.com/berth/berth/internal/testbed"
)

func checkOnlyAMessage(t *testing.T, s *subject) {
	tb.Shell(t, s.box, "echo inlined-content > mention.txt")
	for _, message := range []string{"--help", "/help", "\u00a0 /memory show", "$about", "/clear", "/compact", "!echo hi", "look at @mention.txt"} {
		tb.Equal(t, message, s.turn(t, message).Text(), tb.Greeting)
		if request := s.model.Last(message); !slices.Contains(request.Texts, message) || request.Has("inlined-content") {
			t.Errorf("%q did not reach the model as it was", message)
		}
	}
}

func checkResume(t *testing.T, s *subject) {
	id := s.session.ID()
	for range 2 {
		s.restart(t, driver.Options{Session: id})
		tb.Equal(t, "session", s.session.ID(), id)
		events, _, err := s.try(t.Context(), "RECALL", nil)
		tb.Check(t, err)
		tb.Equal(t, "text", events.Text(), "First prompt: "+firstPrompt)
	}
}

func checkLostSession(t *testing.T, s *subject) {
	s.session.Close()
	tb.Shell(t, s.box, "rm -r "+s.SessionsDir)
	if _, err := s.driver.Start(t.Context(), s.box, driver.Options{Session: s.session.ID(), Diagnostics: io.Discard}); !errors.Is(err, driver.ErrNoSession) {
		t.Errorf("got error %v, want ErrNoSession", err)
	}
}

const laterInstructions = "These instructions came later."

func checkSettings(t *testing.T, s *subject) {
	const instructions = "Use @types/node and $HOME, <b>always</b>, \"déjà\"."
	tb.Shell(t, s.box, "echo from-the-snapshot > "+s.driver.Info().InstructionsFile)
	opts := driver.Options{Model: s.OtherModel, Instructions: instructions, Env: map[string]string{"APP_TOKEN": "from-the-chat"}}
	s.restart(t, opts)
	tb.Contains(t, "the command's variables", s.turn(t, "SHELL echo settings $APP_TOKEN").Text(), "settings from-the-chat")
	request := s.model.Last("echo settings")
	tb.Equal(t, "has the instructions", request.Has(instructions), true)
	tb.Equal(t, "has the snapshot's", request.Has("from-the-snapshot"), true)
	tb.Equal(t, "has the model", strings.Contains(request.Path, s.OtherModel) || slices.Contains(request.Texts, s.OtherModel), true)

	opts.Session, opts.Instructions = s.session.ID(), laterInstructions
	s.restart(t, opts)
	s.turn(t, "TEXT with new instructions")
	tb.Equal(t, "has the new instructions", s.model.Last("with new instructions").Has(opts.Instructions), true)
	tb.Equal(t, "has the old instructions", s.model.Last("with new instructions").Has(instructions), false)
}

// Neither would fit in an argument.
func checkLongInput(t *testing.T, s *subject) {
	instructions := strings.Repeat("Long instructions. ", 300<<10/19) + "End."
	message := "TEXT " + strings.Repeat("long message, ", 300<<10/14) + "end."
	s.restart(t, driver.Options{Instructions: instructions})
	s.turn(t, message)
	tb.Equal(t, "both reach the model", s.model.Last(message).Has(instructions), true)
	if lines := tb.Shell(t, s.box, "cat /proc/[0-9]*/cmdline 2>/dev/null || true"); strings.Contains(lines, "Long instructions") || strings.Contains(lines, "long message") {
		t.Error("the input is in a command line")
	}
}
