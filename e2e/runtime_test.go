package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func TestOCIRuntimes(t *testing.T) {
	t.Parallel()
	for program, setting := range map[string]string{"crun": "crun", "runsc": "runsc --platform=ptrace"} {
		t.Run(program, func(t *testing.T) {
			tb.NeedOCI(t, program)
			t.Parallel()
			s := newBinary(t, "--runtime="+setting)
			id, _ := s.build(t, berth.Build{Steps: []berth.Step{sh("echo built | tee /tmp/note /usr/local/note")}})
			var chat *berth.Chat
			var mark string
			for _, cli := range someCLIs() {
				chat = s.chat(t, berth.ChatOptions{CLI: cli, SnapshotID: id})
				mark = checkHistory(t, chat)
			}
			tb.Equal(t, "the kernel is gVisor", strings.Contains(shell(t, chat, "cat /proc/version"), "4.4.0"), program == "runsc")
			checkKillLeavesNothing(t, s)

			s.args = nil // The default runtime takes over what this one made.
			s.start(t)
			fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{Turn: new(1)}))(t)
			tb.Equal(t, "files, under namespaces", shell(t, fork, "cat log /tmp/note /usr/local/note | xargs"), "1 built 1 built")
			tb.Equal(t, "memory, under namespaces", knows(t, fork, []string{mark}), []string{mark})
		})
	}
}

// checkHistory runs two turns, a fork and a rewind, and returns what marks the first turn.
func checkHistory(t *testing.T, chat *berth.Chat) string {
	marks := []string{unique(), unique()}
	for i, mark := range marks {
		result := say(t, chat, fmt.Sprintf("SHELL echo %d | tee -a log /tmp/note # %s", i+1, mark))
		tb.Contains(t, "the command's output", tb.Only[event.ToolFinished](t, result.Events).Output, fmt.Sprint(i+1))
	}
	tb.Equal(t, "the checkpoints", readAt(t, chat, "log", 1)+readAt(t, chat, "log", 2), "1\n1\n2\n")

	fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{Turn: new(1)}))(t)
	tb.Equal(t, "the fork's files", shell(t, fork, "cat log /tmp/note | xargs"), "1 built 1")
	tb.Equal(t, "the fork's memory", knows(t, fork, marks), marks[:1])
	tb.Check(t, fork.Delete(t.Context()))

	tb.Check(t, chat.Rewind(t.Context(), 1))
	tb.Equal(t, "files after a rewind", shell(t, chat, "cat log"), "1")
	return marks[0]
}

// checkKillLeavesNothing kills a server that has a live sandbox.
func checkKillLeavesNothing(t *testing.T, s *server) {
	family := tb.Family(s.cmd.Process.Pid)
	if len(family) < 3 {
		t.Fatalf("the server, a runtime and a guest should run: got %v", family)
	}
	s.kill()
	tb.Eventually(t, "every process has ended", func() bool { return tb.Running(family) == 0 })
	tb.Equal(t, "a mount is left", strings.Contains(string(tb.Must(os.ReadFile("/proc/self/mountinfo"))(t)), s.dir), false)
}
