package e2e

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// knows runs a turn, and returns which of the marks the model was shown, as a CLI's own history and not a recap.
func knows(t *testing.T, chat *berth.Chat, marks []string) (known []string) {
	t.Helper()
	probe := unique()
	tb.Equal(t, "notices", say(t, chat, "TEXT "+probe).notices(), "")
	for _, mark := range marks {
		if slices.ContainsFunc(scriptedModel.Last(probe).Texts, func(text string) bool {
			return strings.Contains(text, mark) && !strings.Contains(text, "<earlier_turns>")
		}) {
			known = append(known, mark)
		}
	}
	return known
}

// threeTurns has each write a file, and returns what marks them.
func threeTurns(t *testing.T, chat *berth.Chat) (marks []string) {
	for i := 1; i <= 3; i++ {
		marks = append(marks, unique())
		say(t, chat, fmt.Sprintf("SHELL echo %d > turn%[1]d; echo %[1]d >> log # %s", i, marks[i-1]))
	}
	return marks
}

// at starts a binary on another data directory.
func at(t *testing.T, dir string) *server {
	return (&server{dir: dir}).launch(t, onSQLite)
}

func TestKilledInMidTurn(t *testing.T) {
	t.Parallel()
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		s := newBinary(t, onSQLite)
		chat := s.chat(t, berth.ChatOptions{CLI: cli})
		marks, marker := threeTurns(t, chat), tb.Marker()
		cut := try(t, chat, "SHELL echo 4 >> log; sleep "+marker+"; true", once[event.ToolStarted](func() {
			tb.Eventually(t, "the command runs", func() bool { return tb.Sleepers(marker) == 1 })
			s.kill()
			s.start(t)
		}))
		cut.failed(t, "server_stopped", "restarted")
		tb.Equal(t, "the cut turn's checkpoint", shell(t, s.chat(t, berth.ChatOptions{SnapshotID: cut.SnapshotID}), "xargs < log"), "1 2 3 4")
		tb.Equal(t, "memory", knows(t, chat, marks), marks)
		tb.Equal(t, "files", shell(t, chat, "echo 5 >> log; cat turn? log | xargs"), "1 2 3 1 2 3 4 5")

		fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{Turn: new(1)}))(t)
		tb.Equal(t, "the fork's memory", knows(t, fork, marks), marks[:1])
		tb.Equal(t, "the fork's files", shell(t, fork, "cat turn? log | xargs"), "1 1")

		s.kill() // What was written since the last turn is saved though nothing wakes the chat.
		s.start(t)
		tb.Check(t, s.stop())
		onHost(t, "sh", "-ec", `cd "$0"; mkdir -m 700 "$1"; cp -al layers reserve "$1"; cp -a $(ls | grep -vxE 'layers|reserve') "$1"`, s.dir, s.dir+"-copy")
		moved := tb.Must(at(t, s.dir+"-copy").Chat(t.Context(), chat.ID))(t)
		tb.Equal(t, "memory in a copy", knows(t, moved, marks), marks)
		tb.Equal(t, "files in a copy", shell(t, moved, "xargs < log"), "1 2 3 4 5")
	})
}

func TestRandomKills(t *testing.T) {
	t.Parallel()
	s, r := newBinary(t), rand.New(rand.NewPCG(4, 0))
	chat := s.chat(t, berth.ChatOptions{CLI: berth.Claude})
	var seen strings.Builder
	for range rounds(6, 40) {
		resp := s.open(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message": "FAST 300"}`)
		lines := bufio.NewReader(resp.Body)
		killAt := []int{0, 1 + r.IntN(300), 300, 301}[r.IntN(4)]
		for n := 0; ; n++ {
			line, err := lines.ReadString('\n')
			if err != nil {
				break
			}
			if seen.WriteString(line); n == killAt {
				s.kill()
			}
		}
		_ = resp.Body.Close()
		s.kill()
		s.start(t)
	}
	log := s.request(t, "GET", "/v1/chats/"+chat.ID+"/events", "")
	for line := range strings.Lines(seen.String()) {
		if !strings.Contains(log.body, line) {
			t.Fatalf("the log has lost %s", line)
		}
	}
	var bounds string
	for i, line := range log.lines(t) {
		tb.Equal[any](t, "seq", line["seq"], float64(i+1))
		if name, ok := strings.CutPrefix(fmt.Sprint(line["type"]), "turn."); ok {
			bounds += name + " "
		}
	}
	tb.Equal(t, "turns", bounds, strings.Repeat("started finished ", rounds(6, 40)))
	say(t, chat, "TEXT")
}

// After a power loss, what a sandbox's directory holds is anyone's guess.
func TestPowerLoss(t *testing.T) {
	t.Parallel()
	s := newBinary(t)
	chat := s.chat(t, berth.ChatOptions{CLI: berth.Codex})
	marks := threeTurns(t, chat)
	shell(t, chat, "echo torn > log; rm -r ~/.codex/sessions")
	s.kill()
	stamp := filepath.Join(s.dir, "sandboxes", chat.SandboxID, "stamp")
	boot := tb.Must(os.ReadFile("/proc/sys/kernel/random/boot_id"))(t)
	tb.Check(t, os.WriteFile(stamp, []byte(strings.Replace(string(tb.Must(os.ReadFile(stamp))(t)), string(boot), "an earlier boot\n", 1)), 0o600))
	s.start(t)
	tb.Equal(t, "files", shell(t, chat, "xargs < log"), "1 2 3")
	tb.Equal(t, "memory", knows(t, chat, marks), marks)
}

func TestShutdown(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--shutdown-grace=3s")
	short, long := s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{})
	var stopped func()
	try(t, long, "SLOW 5000", once[event.TextDelta](func() {
		say(t, short, "SLOW 10", once[event.TextDelta](func() { stopped = s.stopping(t) }))
		refused(t, sendError(t, short, "TEXT"), 503, "shutting_down")
	})).failed(t, "server_stopped", "shut down")
	stopped()
}

func TestBackup(t *testing.T) {
	t.Parallel()
	s := newBinary(t, onSQLite)
	id, _ := s.build(t, berth.Build{CLI: berth.Claude, Steps: []berth.Step{sh("rm -r ~/.codex; mkdir ~/.codex")}})
	chat := s.chat(t, berth.ChatOptions{SnapshotID: id})
	marks := threeTurns(t, chat)
	term := terminal{t, []string{"BERTH_URL=" + s.url}}
	try(t, chat, "SLOW 5000", once[event.TextDelta](func() {
		term.run("", "backup", s.dir+"-backup").want(t, 0)
		term.run("", "backup", s.dir+"-backup").want(t, 1, "exists already")
		tb.Check(t, chat.Delete(t.Context()))
	}))
	chat = tb.Must(at(t, s.dir+"-backup").Chat(t.Context(), chat.ID))(t)
	tb.Equal(t, "the turn that was running", tb.Must(chat.Turn(t.Context(), 4))(t).Status, "failed")
	tb.Equal(t, "memory", knows(t, chat, marks), marks)
	tb.Equal(t, "files", shell(t, chat, "xargs < log; ls ~/.codex"), "1 2 3")
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tb.Check(t, os.WriteFile(dir+"/format", []byte("99\n"), 0o644))
	terminal{t, nil}.run("", "serve", "--data-dir", dir).want(t, 1, "format 99", "upgrade")
	tb.Equal(t, "entries", len(tb.Must(os.ReadDir(dir))(t)), 1)
}

func TestAStalledReaderSlowsNobody(t *testing.T) {
	t.Parallel()
	s := withStandIns(t)
	chat := misbehaving(t, s)
	conn := tb.Must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))(t)
	defer conn.Close()
	fmt.Fprintf(conn, "GET /v1/chats/%s/events?follow=true HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n\r\n", chat.ID, adminKey)
	for range 8 { // far more than the socket holds
		say(t, chat, "long 2000000")
	}
	tb.Equal(t, "when it reads at last", tb.Must(bufio.NewReader(conn).ReadString('\n'))(t), "HTTP/1.1 200 OK\r\n")
}
