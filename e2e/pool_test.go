package e2e

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

// spares waits until the pool has nothing left to start, and returns how many it has.
func (s *server) spares(t *testing.T) int {
	t.Helper()
	var pool berth.Pool
	tb.Eventually(t, "the pool has settled", func() bool {
		pool = tb.Must(s.Server(t.Context()))(t).Pool
		return pool.Starting == 0
	})
	return pool.Ready
}

// counting returns options whose MCP server notes each start of the CLI in the file "starts", with the time.
func counting(cli berth.CLI) berth.ChatOptions {
	script := `date +%s%N >> starts; exec node -e "$0"`
	return berth.ChatOptions{CLI: cli, Tools: berth.Tools{MCP: []berth.MCPServer{{Name: "echo", Command: "sh", Args: []string{"-c", script, tb.EchoServer}}}}}
}

// starts returns when a chat's CLI has started, in nanoseconds. It leaves the CLI alone.
func (s *server) starts(t *testing.T, chat *berth.Chat) []string {
	if r := s.request(t, "GET", "/v1/chats/"+chat.ID+"/files/starts", ""); r.status == 200 {
		return strings.Fields(r.body)
	}
	return nil
}

// awaitSpare waits until the pool has settled, and each CLI has started its MCP server. Claude Code is ready before it has.
func (s *server) awaitSpare(t *testing.T, want int) {
	t.Helper()
	tb.Equal(t, "spares", s.spares(t), want)
	tb.Eventually(t, "every CLI has started its MCP server", func() bool {
		notes := tb.Must(filepath.Glob(filepath.Join(sandbox.Upper(s.dir+"/sandboxes/*"), "root/workspace/starts")))(t)
		notes = slices.DeleteFunc(notes, func(path string) bool { return len(tb.Must(os.ReadFile(path))(t)) == 0 })
		return len(notes) == s.entries(t, "sandboxes")
	})
}

// checkSpare checks that a new chat's CLI was started before the chat, and has nothing of any other.
func (s *server) checkSpare(t *testing.T, chat *berth.Chat) {
	t.Helper()
	tb.Equal(t, "its memory", say(t, chat, "RECALL").Text(), "First prompt: RECALL")
	starts := s.starts(t, chat) // Gemini CLI starts its MCP servers twice.
	if len(starts) == 0 || slices.Max(starts) > fmt.Sprint(chat.CreatedAt.UnixNano()) {
		t.Errorf("%s started at %v, for a chat made at %d", chat.CLI, starts, chat.CreatedAt.UnixNano())
	}
	tb.Equal(t, "its files", shell(t, chat, "ls"), "starts")
}

func TestSpareOfEachCLI(t *testing.T) {
	t.Parallel()
	for _, cli := range allCLIs {
		s := newBinary(t, "--pool-memory=2000", "--sandbox-cpus=0") // With no cgroup for CPU, a spare need not wait for an idle one.
		tb.Check(t, s.chat(t, counting(cli)).Delete(t.Context()))
		s.awaitSpare(t, 1)
		s.checkSpare(t, s.chat(t, counting(cli)))
		tb.Check(t, s.stop())
	}
}

func TestPool(t *testing.T) {
	t.Parallel()
	s, mark := newServer(t, "--pool-memory=2000"), unique()
	say(t, s.chat(t, counting("")), "SHELL touch "+mark)
	s.awaitSpare(t, 1)
	s.checkSpare(t, s.chat(t, counting("")))

	// What an app changes before the first message counts, though the CLI had started.
	tb.Equal(t, "spares", s.spares(t), 1)
	chat := s.chat(t, counting(""))
	put(t, chat, "AGENTS.md", "Written for "+mark)
	say(t, chat, "TEXT")
	tb.Equal(t, "a new file of instructions", len(scriptedModel.Requests("Written for "+mark)), 1)
	tb.Equal(t, "spares", s.spares(t), 1)
	chat = s.chat(t, counting(""))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	fmt.Fprint(tb.Must(archive.Create("AGENTS.md"))(t), "Unpacked for "+mark)
	tb.Check(t, archive.Close())
	s.request(t, "PUT", "/v1/chats/"+chat.ID+"/archive", packed.String()).is(t, 204)
	say(t, chat, "TEXT")
	tb.Equal(t, "instructions in an archive", len(scriptedModel.Requests("Unpacked for "+mark)), 1)
	tb.Equal(t, "spares", s.spares(t), 1)
	chat = s.chat(t, counting(""))
	tb.Must(chat.Update(t.Context(), berth.ChatPatch{Instructions: new("Patched for " + mark)}))(t)
	say(t, chat, "TEXT")
	tb.Equal(t, "new instructions", len(scriptedModel.Requests("Patched for "+mark)), 1)
}

func TestPoolGivesWay(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--pool-memory=2000", "--max-live=2")
	built := tb.Must(s.Build(t.Context(), berth.Build{Steps: []berth.Step{{Cmd: "touch", Args: []string{"built"}}}}, nil))(t)
	first := s.chat(t, berth.ChatOptions{SnapshotID: built.SnapshotID})
	say(t, first, "TEXT")
	tb.Equal(t, "spares", s.spares(t), 1)
	tb.Check(t, first.Delete(t.Context()))
	s.request(t, "DELETE", "/v1/snapshots/"+built.SnapshotID, "").is(t, 204)

	var chats []*berth.Chat
	for range 2 {
		chat := s.chat(t, berth.ChatOptions{Instructions: unique()})
		say(t, chat, "TEXT")
		chats = append(chats, chat)
	}
	tb.Eventually(t, "the spare has gone", func() bool { return s.spares(t) == 0 })
	for _, chat := range chats {
		tb.Equal(t, "a chat keeps its place", tb.Must(s.Chat(t.Context(), chat.ID))(t).Live, true)
	}
	tb.Equal(t, "sandboxes", s.entries(t, "sandboxes"), 2)
}

func TestPoolBudget(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--pool-memory=1")
	say(t, s.chat(t, berth.ChatOptions{}), "TEXT")
	tb.Equal(t, "spares", s.spares(t), 0)
	tb.Eventually(t, "the one that was too large has ended", func() bool { return s.gauge(t, "berth_sandboxes_live") == 1 })
}

func TestEarlyStart(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	chat := s.chat(t, counting(berth.Claude))
	// Reading a file would wake the sandbox first, and the warm-up would give way.
	started := func(times int) func() bool {
		return func() bool { return via(t, s, chat).Live && len(s.starts(t, chat)) == times }
	}
	tb.Eventually(t, "the CLI has started with no message", started(1))
	say(t, chat, "TEXT first")
	tb.Check(t, s.stop())
	s.start(t)
	next := s.watch(t, "GET", "/v1/chats/"+chat.ID+"/events?follow=true", "")
	next(event.TurnFinished{}.Type())
	tb.Eventually(t, "following has started it again", started(2))
	tb.Equal(t, "its memory", say(t, chat, "RECALL").Text(), "First prompt: TEXT first")
	tb.Equal(t, "starts", len(s.starts(t, chat)), 2)
}

func TestChatsMadeAtOnceShareNoSpare(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--pool-memory=2000")
	options := berth.ChatOptions{}
	say(t, s.chat(t, options), "TEXT")
	tb.Equal(t, "spares", s.spares(t), 1)
	chats, errs := make([]*berth.Chat, 4), make([]error, 4)
	var making sync.WaitGroup
	for i := range chats {
		making.Go(func() { chats[i], errs[i] = s.NewChat(t.Context(), options) })
	}
	making.Wait()
	tb.Check(t, errors.Join(errs...))
	sandboxes := map[string]bool{}
	for _, chat := range chats {
		sandboxes[chat.SandboxID] = true
		tb.Check(t, chat.Delete(t.Context())) // most of them while their CLI is starting
	}
	tb.Equal(t, "distinct sandboxes", len(sandboxes), len(chats))
	tb.Eventually(t, "only the first chat and spares are left", func() bool { return s.spares(t)+1 == s.gauge(t, "berth_sandboxes_live") })
}
