package driver_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/claude"
	"github.com/berth/berth/internal/agent/driver/codex"
	"github.com/berth/berth/internal/agent/driver/gemini"
	"github.com/berth/berth/internal/agent/driver/opencode"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest/wire"
	"github.com/berth/berth/internal/sandbox/guest/wire/wiretest"
	tb "github.com/berth/berth/internal/testbed"
)

const prompt = "the prompt"

// FuzzOutput gives each driver a CLI that starts well, prints anything at all for a turn, and exits.
func FuzzOutput(f *testing.F) {
	drivers := []driver.Driver{codex.Driver{}, gemini.Driver{}, claude.Driver{}, opencode.Driver{}}
	for i, d := range drivers {
		for _, output := range outputs[d.Info().Name] {
			f.Add(uint8(i), []byte(output+"\n"))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, output []byte) {
		box := tb.Start(t, printing(1, output), sandbox.Spec{})
		session := tb.Must(drivers[int(which)%len(drivers)].Start(t.Context(), box, driver.Options{Diagnostics: io.Discard}))(t)
		defer session.Close()
		var events tb.Events
		approve := func(tool event.ToolStarted, decide func(string)) {
			events = append(events, tool)
			decide([]string{"", "No."}[len(events)%2])
		}
		_, err := session.Turn(t.Context(), driver.Prompt{Message: prompt, Approve: approve}, func(d event.Data) { events = append(events, d) })
		if err != nil && fault.Code(err) == "" {
			t.Errorf("the turn failed as if in berth itself: %v", err)
		}
		checkEvents(t, events, 32*len(output))
	})
}

func TestOtherACPVersion(t *testing.T) {
	_, err := gemini.Driver{}.Start(t.Context(), tb.Start(t, printing(2, nil), sandbox.Spec{}), driver.Options{Diagnostics: io.Discard})
	tb.Contains(t, "the error", fmt.Sprint(err), "version 2 of ACP")
}

// checkEvents checks that events can be stored in room bytes, and retract only what was said.
func checkEvents(t *testing.T, events tb.Events, room int) {
	var blocks []string
	for _, data := range events {
		line, err := event.Event{Data: data}.MarshalJSON()
		if err != nil || !utf8.Valid(line) || bytes.ContainsAny(line, "\r\n") {
			t.Errorf("%+v is stored as %q, %v", data, line, err)
		}
		if room -= len(line); room < 0 {
			t.Fatalf("the events are out of all proportion to the output: %.1000v", events)
		}
		switch d := data.(type) {
		case event.TextDelta:
			blocks = append(blocks, d.ID)
		case event.ReasoningDelta:
			blocks = append(blocks, d.ID)
		case event.BlockRetracted:
			if !slices.Contains(blocks, d.ID) {
				t.Errorf("the block %q is retracted, and was never begun", d.ID)
			}
		}
	}
}

// printing returns a guest in which any CLI answers the prompt with output.
func printing(acpVersion int, output []byte) wiretest.Guest {
	const pid = 2
	stdout := make(chan io.Writer, 1)
	printed := make(chan struct{})
	return wiretest.Serve(func(op wiretest.Op) {
		switch {
		case op.Op == wire.Write:
			op.Content()
			op.Reply(wire.Reply{})
		case op.Op == wire.Resolve:
			op.Reply(wire.Reply{Path: op.Path})
		case op.Op == wire.Read:
			op.Reply(wire.Reply{Error: &wire.Error{Message: "no such file", Errno: syscall.ENOENT}})
		case op.Op == wire.Start && path.Base(op.Args[0]) == "sh":
			op.Reply(wire.Reply{PID: pid + 1})
			op.Reply(wire.Reply{})
		case op.Op == wire.Start:
			op.Reply(wire.Reply{PID: pid})
			stdout <- op.Writer(wire.Data)
			<-printed
			op.Reply(wire.Reply{})
		case op.Op == wire.Stdin && op.PID == pid:
			defer close(printed)
			w := <-stdout
			greet(w, op.Stream, acpVersion)
			_, _ = w.Write(output[:len(output)/2])
			_, _ = w.Write(output[len(output)/2:])
		}
	})
}

// greet answers each request until the prompt, in words that suit all the drivers.
func greet(w io.Writer, r io.Reader, acpVersion int) {
	const options = `[{"category":"model","currentValue":"berth/gpt-5.5"},{"category":"thought_level","currentValue":"default"}]`
	for lines := bufio.NewScanner(r); lines.Scan() && !bytes.Contains(lines.Bytes(), []byte(prompt)); {
		var request struct{ ID int }
		_ = json.Unmarshal(lines.Bytes(), &request)
		fmt.Fprintf(w, `{"id":%d,"type":"control_response","result":{"protocolVersion":%d,"sessionId":"s","configOptions":%s,"thread":{"id":"t"}}}`+"\n", request.ID, acpVersion, options)
	}
}
