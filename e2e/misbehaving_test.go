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
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/claude"
	"github.com/berth/berth/internal/agent/driver/gemini"
	"github.com/berth/berth/internal/agent/install"
	berthserver "github.com/berth/berth/internal/server"
	tb "github.com/berth/berth/internal/testbed"
)

// standIns returns a cache in which Claude Code and Gemini CLI are the file cli.js of each chat.
func standIns(t *testing.T) string {
	dir := tb.TempDir(t)
	for _, d := range []driver.Driver{claude.Driver{}, gemini.Driver{}} {
		program := install.Cache(dir).Program(d.Info())
		onHost(t, "sh", "-ec", `umask 022; mkdir -p "${0%/*}"; printf '#!/bin/sh\nexec /workspace/cli.js\n' > "$0"; chmod +x "$0"`, program)
	}
	return dir
}

// misbehaving returns a chat whose CLI is testdata/misbehaving-cli.js. s has [standIns].
func misbehaving(t *testing.T, s *server) *berth.Chat {
	return standingIn(t, s, berth.Claude, string(tb.Must(os.ReadFile("testdata/misbehaving-cli.js"))(t)))
}

func standingIn(t *testing.T, s *server, cli berth.CLI, script string) *berth.Chat {
	chat := s.chat(t, berth.ChatOptions{CLI: cli})
	tb.Check(t, chat.WriteFile(t.Context(), "cli.js", strings.NewReader(script)))
	shell(t, chat, "chmod +x cli.js")
	return chat
}

// withStandIns starts a server in this process that has the real drivers, and [standIns].
func withStandIns(t *testing.T, settings ...string) *server {
	cache := standIns(t)
	return (&server{inProcess: true, adjust: func(cfg *berthserver.Config) {
		cfg.Drivers = nil
		useCache(cfg, cache)
	}}).launch(t, settings...)
}

func recovers(t *testing.T, chat *berth.Chat) {
	t.Helper()
	tb.Equal(t, "the next turn", say(t, chat, "fine").Text(), "fine")
}

func TestHugeLines(t *testing.T) {
	t.Parallel()
	chat := misbehaving(t, withStandIns(t))
	for _, size := range []int{65 << 10, 2 << 20, 32 << 20} {
		tb.Equal(t, "length", strings.Count(say(t, chat, fmt.Sprint("long ", size)).Text(), "x"), size)
	}
	try(t, chat, fmt.Sprint("long ", 65<<20)).failed(t, "output_too_large", "64 MiB")
	recovers(t, chat)
}

func TestSplitCharacters(t *testing.T) {
	t.Parallel()
	tb.Equal(t, "text", say(t, misbehaving(t, withStandIns(t)), "bytewise").Text(), "日本語 🎉")
}

func TestNoise(t *testing.T) {
	t.Parallel()
	chat := misbehaving(t, withStandIns(t))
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
	chat := standingIn(t, withStandIns(t), berth.Gemini, `#!/usr/bin/env node
		let prompt;
		require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
			const { id, method, error } = JSON.parse(line), send = (message) => console.log(JSON.stringify(message));
			if (method === "session/prompt") return prompt = id, send({ id: "q", method: "session/new_kind_of_approval" });
			send(method ? { id, result: { protocolVersion: 1, sessionId: "s" } } : { id: prompt, result: { stopReason: error ? "end_turn" : "not refused" } });
		});`)
	tb.Contains(t, "notices", say(t, chat, "hi").notices(), "new_kind_of_approval", "refused")
}

func TestCLIExits(t *testing.T) {
	t.Parallel()
	chat := misbehaving(t, withStandIns(t))
	try(t, chat, "crash").failed(t, "cli_crashed", "code 3", "frobnicator")
	recovers(t, chat)
	try(t, chat, "quit").failed(t, "cli_crashed", "code 0")
	recovers(t, chat)
}

func TestCLIHangs(t *testing.T) {
	t.Parallel()
	chat := misbehaving(t, withStandIns(t, "--stall-timeout=3s"))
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
	s := newBinary(t, "BERTH_CACHE_DIR="+standIns(t))
	chat := misbehaving(t, s)
	try(t, chat, "midline", once[event.TextDelta](func() {
		tb.Check(t, syscall.Kill(s.children(t)[0], syscall.SIGKILL))
	})).failed(t, "sandbox_lost")
	recovers(t, chat)
}

func TestRealCLIIsKilled(t *testing.T) {
	t.Parallel()
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli})
		mark := unique()
		try(t, chat, "SLOW 5000 "+mark, once[event.TextDelta](func() { shell(t, chat, "kill -9 -1") })).failed(t, "cli_crashed", "137")
		next := unique()
		tb.Equal(t, "the next turn", say(t, chat, "TEXT "+next).Text(), tb.Greeting)
		tb.Equal(t, "the model knows of the cut turn", scriptedModel.Last(next).Has(mark), true)
	})
}
