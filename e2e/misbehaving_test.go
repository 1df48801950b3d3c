package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// misbehaving returns a chat whose CLI is testdata/misbehaving-cli.js.
func misbehaving(t *testing.T, s *server) *berth.Chat {
	chat := s.chat(t, berth.ChatOptions{CLI: berth.Claude})
	script := tb.Must(os.Open("testdata/misbehaving-cli.js"))(t)
	tb.Check(t, chat.WriteFile(t.Context(), "cli.js", script))
	shell(t, chat, "chmod +x cli.js; ln -sf /workspace/cli.js /opt/berth/bin/claude")
	return chat
}

func recovers(t *testing.T, chat *berth.Chat) {
	t.Helper()
	tb.Equal(t, "the next turn", say(t, chat, "fine").Text(), "fine")
}

func TestHugeLines(t *testing.T) {
	t.Parallel()
	chat := misbehaving(t, sharedBinary(t))
	for _, size := range []int{65 << 10, 2 << 20, 32 << 20} {
		tb.Equal(t, "length", strings.Count(say(t, chat, fmt.Sprint("long ", size)).Text(), "x"), size)
	}
	try(t, chat, fmt.Sprint("long ", 65<<20)).failed(t, "output_too_large", "64 MiB")
	recovers(t, chat)
}

func TestSplitCharacters(t *testing.T) {
	t.Parallel()
	tb.Equal(t, "text", say(t, misbehaving(t, sharedBinary(t)), "bytewise").Text(), "日本語 🎉")
}

func TestNoise(t *testing.T) {
	t.Parallel()
	chat := misbehaving(t, sharedBinary(t))
	tb.Equal(t, "text", say(t, chat, "noisy").Text(), "fine")
	diagnostics := tb.Must(chat.Turn(t.Context(), 1))(t).Diagnostics
	tb.Contains(t, "diagnostics", diagnostics, "eeee", "Welcome to the banner", "{ not JSON")
	if len(diagnostics) > 16<<10 {
		t.Errorf("kept %d bytes of diagnostics", len(diagnostics))
	}
	tb.Contains(t, "notices", say(t, chat, "ask").notices(), "new_kind_of_request")
}

// Claude Code's protocol has the same in TestNoise.
func TestUnknownRequest(t *testing.T) {
	t.Parallel()
	chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: berth.Gemini})
	tb.Check(t, chat.WriteFile(t.Context(), "cli.js", strings.NewReader(`#!/usr/bin/env node
		let prompt;
		require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
			const { id, method, error } = JSON.parse(line), send = (message) => console.log(JSON.stringify(message));
			if (method === "session/prompt") return prompt = id, send({ id: "q", method: "session/new_kind_of_approval" });
			send(method ? { id, result: { protocolVersion: 1, sessionId: "s" } } : { id: prompt, result: { stopReason: error ? "end_turn" : "not refused" } });
		});`)))
	shell(t, chat, "chmod +x cli.js; ln -sf /workspace/cli.js /opt/berth/bin/gemini")
	tb.Contains(t, "notices", say(t, chat, "hi").notices(), "new_kind_of_approval", "refused")
}

func TestCLIExits(t *testing.T) {
	t.Parallel()
	chat := misbehaving(t, sharedBinary(t))
	try(t, chat, "crash").failed(t, "cli_crashed", "code 3", "frobnicator")
	recovers(t, chat)
	try(t, chat, "quit").failed(t, "cli_crashed", "code 0")
	recovers(t, chat)

	shell(t, chat, "rm cli.js")
	try(t, chat, "crash")
	try(t, chat, "fine").failed(t, "cli_missing", "claude")
}

func TestCLIHangs(t *testing.T) {
	t.Parallel()
	chat := misbehaving(t, newBinary(t, "--stall-timeout=3s"))
	try(t, chat, "silent").failed(t, "cli_stalled", "3s")
	recovers(t, chat)

	// It does not heed an interrupt either.
	result := try(t, chat, "silent", once[event.TextDelta](func() { tb.Check(t, chat.Cancel(t.Context())) }))
	tb.Equal(t, "status", result.Status, event.Cancelled)

	// The turn ends with the result, though the process never will.
	tb.Equal(t, "text", say(t, chat, "linger").Text(), "fine")
}

func TestTurnTimeLimit(t *testing.T) {
	t.Parallel()
	chat := newServer(t, "--turn-timeout=2s").chat(t, berth.ChatOptions{})
	try(t, chat, "SLOW 5000").failed(t, "turn_timeout", "2s")
}

// children returns the pids of the server's guests.
func (s *server) children(t *testing.T) (pids []int) {
	for _, path := range tb.Must(filepath.Glob("/proc/[0-9]*/status"))(t) {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", s.cmd.Process.Pid)) {
			pids = append(pids, tb.Must(strconv.Atoi(filepath.Base(filepath.Dir(path))))(t))
		}
	}
	return pids
}

func TestGuestDies(t *testing.T) {
	t.Parallel()
	s := newBinary(t)
	chat := misbehaving(t, s)
	try(t, chat, "midline", once[event.TextDelta](func() {
		tb.Check(t, syscall.Kill(s.children(t)[0], syscall.SIGKILL))
	})).failed(t, "sandbox_lost")
	recovers(t, chat)
}

func TestRealCLIIsKilled(t *testing.T) {
	t.Parallel()
	eachCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli})
		mark := unique()
		try(t, chat, "SLOW 5000 "+mark, once[event.TextDelta](func() { shell(t, chat, "kill -9 -1") })).failed(t, "cli_crashed", "137")
		next := unique()
		tb.Equal(t, "the next turn", say(t, chat, "TEXT "+next).Text(), tb.Greeting)
		tb.Equal(t, "the model knows of the cut turn", scriptedModel.Last(next).Has(mark), true)
	})
}
