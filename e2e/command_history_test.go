package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

func TestCommandsUndoOneTurn(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--sandbox-disk=100")
	chat, term := s.chat(t, berth.ChatOptions{}), terminal{t, []string{"BERTH_URL=" + s.url}}
	shell(t, chat, "echo user > mine")
	say(t, chat, "SHELL echo agent > theirs")
	patch := term.run("", "chats", "diff", chat.ID, "--turn", "1").want(t, 0).stdout
	tb.Equal(t, "whose changes", []bool{strings.Contains(patch, "+agent"), strings.Contains(patch, "+user")}, []bool{true, false})
	term.run("", "chats", "diff", chat.ID, "--turn", "1", "--from", "0").want(t, 2)
	term.run("", "chats", "rewind", chat.ID).want(t, 1, "either")
	term.run("", "chats", "rewind", chat.ID, "0", "--before-turn", "1").want(t, 1, "either")

	try(t, chat, "SHELL fallocate -l 130M big").failed(t, "disk_limit")
	term.run("", "chats", "rewind", chat.ID, "--before-turn", "1").want(t, 1, "--discard-unsaved")
	term.run("", "chats", "rewind", chat.ID, "--before-turn", "1", "--discard-unsaved").want(t, 0)
	tb.Equal(t, "files", shell(t, chat, "ls"), "mine")
}

func TestRunTellsOfDroppedFiles(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--sandbox-disk=100")
	chat, term := s.chat(t, berth.ChatOptions{}), terminal{t, []string{"BERTH_URL=" + s.url}}
	say(t, chat, "TEXT")
	// The sandbox may be stopped under this command.
	term.run("", "exec", chat.ID, "--", "fallocate", "-l", "2300M", "huge")
	tb.Eventually(t, "the file is dropped", func() bool {
		return strings.Contains(s.request(t, "GET", "/v1/chats/"+chat.ID+"/events", "").body, "files.dropped")
	})
	term.run("", "run", "--chat", chat.ID, "TEXT").want(t, 0, "deleted /workspace/huge")
	tb.Equal(t, "told again", strings.Contains(term.run("", "run", "--chat", chat.ID, "TEXT").want(t, 0).stderr, "huge"), false)
}

func TestRunKeepsFilesApart(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat, term := s.chat(t, berth.ChatOptions{}), terminal{t, []string{"BERTH_URL=" + s.url}}
	args := []string{"run", "--chat", chat.ID}
	for _, size := range []int{9 << 20, 3, 0} {
		path := t.TempDir() + "/data.csv"
		tb.Check(t, os.WriteFile(path, make([]byte, size), 0o644))
		args = append(args, "--file", path)
	}
	tb.Check(t, sendError(t, chat, "SLOW 5000"))
	term.run("", append(args, "TEXT")...).want(t, 1)
	tb.Equal(t, "what a refused message leaves", shell(t, chat, "find . -type f"), "")
	tb.Check(t, chat.Cancel(t.Context()))
	term.run("", append(args, "TEXT")...).want(t, 0)
	tb.Equal(t, "uploads", shell(t, chat, "cd uploads; stat -c '%n %s' data.csv 1-data.csv 2-data.csv"), "data.csv 9437184\n1-data.csv 3\n2-data.csv 0")
}
