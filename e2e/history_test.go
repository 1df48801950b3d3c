package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func readAt(t *testing.T, chat *berth.Chat, path string, turn int) string {
	t.Helper()
	f := tb.Must(chat.OpenFileAt(t.Context(), path, turn))(t)
	defer f.Close()
	return string(tb.Must(io.ReadAll(f))(t))
}

func TestForkAndRewind(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	marks := threeTurns(t, chat)
	fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{Turn: new(2)}))(t)
	tb.Equal(t, "the fork's turns", fork.Turns, 2)
	shell(t, fork, "echo fork >> log")
	tb.Equal(t, "the original", shell(t, chat, "xargs < log"), "1 2 3")

	shell(t, chat, "echo kept > since")
	before := s.request(t, "GET", "/v1/chats/"+chat.ID+"/events", "").body
	tb.Check(t, chat.Rewind(t.Context(), 1))
	added, grew := strings.CutPrefix(s.request(t, "GET", "/v1/chats/"+chat.ID+"/events", "").body, before)
	tb.Contains(t, "the log", fmt.Sprint(grew, added), "true", `"turn":3`, `"type":"chat.rewound","to_turn":1`)
	left := run(reply{body: added}.lines(t)).field("chat.rewound", "snapshot_id")
	tb.Equal(t, "what it left", s.request(t, "GET", "/v1/snapshots/"+left+"/files/since", "").body, "kept\n")
	tb.Equal(t, "files after a rewind", shell(t, chat, "cat turn? log | xargs"), "1 1")
	tb.Equal(t, "memory after a rewind", knows(t, chat, marks), marks[:1])
	tb.Check(t, chat.Rewind(t.Context(), 3))
	tb.Equal(t, "and forward again", knows(t, chat, marks), marks)

	tb.Check(t, chat.Delete(t.Context()))
	tb.Equal(t, "the fork's memory", knows(t, fork, marks), marks[:2])
	tb.Equal(t, "the fork's files", shell(t, fork, "xargs < log")+readAt(t, fork, "log", 1), "1 2 fork1\n")
	tb.Check(t, fork.Rewind(t.Context(), 0))
	tb.Equal(t, "at the start", fmt.Sprint(knows(t, fork, marks), shell(t, fork, "ls")), "[]")
	refused(t, fork.Rewind(t.Context(), 99), 404, "turn_not_found")
	tb.Check(t, fork.Delete(t.Context()))
}

func TestLiveTextAndEdits(t *testing.T) {
	t.Parallel()
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	// The reply would take minutes, so its first delta has come before its last is sent.
	cancelled := try(t, chat, "SLOW 5000", once[event.TextDelta](func() {
		refused(t, chat.Rewind(t.Context(), 0), 409, "turn_running")
		tb.Check(t, chat.Cancel(t.Context()))
	}))
	say(t, chat, "WRITE /workspace/note.txt some words")
	earlier := sharedServer(t).chat(t, berth.ChatOptions{SnapshotID: cancelled.SnapshotID})
	tb.Check(t, earlier.WriteFile(t.Context(), "patch", bytes.NewReader(tb.Must(chat.Diff(t.Context(), 1, 2, ""))(t))))
	tb.Equal(t, "the patch, applied", shell(t, earlier, "git apply patch; cat note.txt"), "some words")
}

func TestDiff(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	id, _ := s.build(t, berth.Build{Steps: []berth.Step{sh(`echo '*.log' > .gitignore; mkdir -p app/old app/dir; cd app; git init -q
		seq 100 > edited; echo x > deleted; echo x > old/moved; echo x > mode; echo x > to-link; echo x > to-dir; echo x > dir/file; echo x > touched
		printf 'a\r\nb' > crlf; head -c 3000 /dev/urandom > binary; : > empty; printf 'dist/\n!keep.log\n' > .gitignore`)}})
	chat := s.chat(t, berth.ChatOptions{SnapshotID: id})
	shell(t, chat, `echo x > outside; cd app; sed -i 's/^50$/fifty/' edited; rm deleted empty; mv old new; chmod +x mode; ln -sf edited to-link; touch touched
		rm to-dir; mkdir to-dir; echo y > to-dir/file; rm -r dir; echo y > dir; printf 'a\r\nc\r\n' > crlf; head -c 999 /dev/urandom >> binary; : > blank
		echo y > 'a "b"	日本'; echo y > 'a space'; printf 'caf\351\n' > latin1; mkdir dist; echo y | tee dist/x a.log keep.log .git/x`)
	result := say(t, chat, "TEXT")

	patch := tb.Must(chat.Diff(t.Context(), 0, berth.Latest, "app"))(t)
	for _, name := range []string{"outside", "dist/x", "a.log", ".git/", "touched"} {
		tb.Equal(t, "has "+name, bytes.Contains(patch, []byte(name)), false)
	}
	const tree = `rm -rf .git dist a.log; find . ! -type d -printf '%p %y %m %l\n' | sort; find . -type f -exec cksum {} + | sort`
	earlier := s.chat(t, berth.ChatOptions{SnapshotID: id})
	tb.Check(t, earlier.WriteFile(t.Context(), "patch", bytes.NewReader(patch)))
	later := s.on(t, berth.Build{Base: result.SnapshotID, Steps: []berth.Step{sh("echo built on a checkpoint > note")}})
	tb.Equal(t, "the patch, applied", shell(t, earlier, "cd app; git apply --whitespace=nowarn ../patch; "+tree), shell(t, later, "test -s note; cd app; "+tree))
	tb.Equal(t, "no change", string(tb.Must(chat.Diff(t.Context(), 1, 1, ""))(t)), "")
	_, err := chat.Diff(t.Context(), 0, 1, "missing")
	refused(t, err, 422, "not_a_directory")
	_, err = chat.Diff(t.Context(), 0, 1, "../etc")
	refused(t, err, 422, "invalid_request")
}

func TestFilesOfATurn(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--idle-time=50ms")
	chat := s.chat(t, berth.ChatOptions{})
	outside := s.dir + "/link-secret"
	say(t, chat, "SHELL mkdir -p artifacts/sub; echo one > artifacts/sub/a; ln -s /vercel/sandbox/artifacts/sub in; ln -s "+outside+" out; ln -s loop loop")
	say(t, chat, "SHELL echo second > artifacts/sub/a; rm loop")
	s.awaitParked(t, chat)
	tb.Equal(t, "a file", readAt(t, chat, "in/a", 1)+readAt(t, chat, "artifacts/sub/a", berth.Latest), "one\nsecond\n")
	tb.Equal(t, "a directory", tb.Must(chat.ListFiles(t.Context(), "in", 1))(t), []berth.FileInfo{{Path: "in/a", Type: "file", Size: 4}})
	for _, name := range []string{"out", "loop", "missing"} {
		_, err := chat.OpenFileAt(t.Context(), name, 1)
		refused(t, err, 404, "file_not_found")
	}

	term, dir := terminal{t, []string{"BERTH_URL=" + s.url}}, t.TempDir()
	term.run("", "chats", "download", chat.ID, "--turn", "1", "-o", dir).want(t, 0)
	tb.Equal(t, "download", string(tb.Must(os.ReadFile(dir+"/artifacts/sub/a"))(t)), "one\n")
	term.run("", "chats", "download", chat.ID, "-o", dir).want(t, 1, "exists")
	tb.Equal(t, "to stdout", term.run("", "chats", "download", chat.ID, "in/a", "-o", "-").want(t, 0).stdout, "second\n")
	tb.Contains(t, "diff", term.run("", "chats", "diff", chat.ID, "--from", "1").want(t, 0).stdout, "-one\n+second\n")
	fork := strings.TrimSpace(term.run("", "chats", "fork", chat.ID, "--turn", "1").want(t, 0).stdout)
	term.run("", "chats", "rewind", fork, "0").want(t, 0)
	tb.Contains(t, "show", term.run("", "chats", "show", fork).want(t, 0).stderr, "artifact artifacts/sub/a", "rewound to turn 0")
	tb.Equal(t, "sandboxes woken", s.gauge(t, "berth_sandboxes_live"), 0)
}

func TestDeleteFreesWhatOnlyItUsed(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	megabytes := func() string {
		return strings.Fields(string(tb.Must(exec.Command("sh", "-c", `cat "$0"/blobs.db* | wc -c | awk '{ print int($1 / 1e7) "0" }'`, s.dir).Output())(t)))[0]
	}
	chat := s.chat(t, berth.ChatOptions{})
	say(t, chat, "SHELL head -c 11000000 /dev/urandom > shared; cksum shared > sum")
	fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{Turn: new(1)}))(t)
	own := say(t, chat, "SHELL head -c 21000000 /dev/urandom > own").SnapshotID
	tb.Check(t, chat.Delete(t.Context()))
	tb.Eventually(t, "only the shared file is left", func() bool { return megabytes() == "10" })
	_, err := s.Snapshot(t.Context(), own)
	refused(t, err, 404, "snapshot_not_found")
	shell(t, fork, "cksum shared | cmp - sum")
	tb.Check(t, fork.Delete(t.Context()))
	tb.Eventually(t, "nothing is left", func() bool { return megabytes() == "00" })
}

func TestUpdate(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{Env: map[string]string{"A": "1", "B": "1"}, Metadata: map[string]string{"kept": "1", "gone": "1"}})
	marks, instructions := []string{unique()}, "Sign as "+unique()
	say(t, chat, "TEXT "+marks[0])
	chat = tb.Must(chat.Update(t.Context(), berth.ChatPatch{
		Model: new("gpt-5.5"), Instructions: &instructions, Env: map[string]*string{"A": new("2"), "B": nil}, Metadata: map[string]*string{"gone": nil, "new": new("2")},
	}))(t)
	tb.Equal(t, "metadata", chat.Metadata, map[string]string{"kept": "1", "new": "2"})
	tb.Contains(t, "variables", say(t, chat, "SHELL echo [$A$B]").Text(), "[2]")
	last := scriptedModel.Last(instructions)
	tb.Equal(t, "the model, and memory", last.Has("gpt-5.5") && last.Has(marks[0]), true)
	_, err := chat.Update(t.Context(), berth.ChatPatch{Network: berth.Network{"not a host"}})
	refused(t, err, 422, "invalid_request")
}

func TestRegenerateKeepsFilesThatADeadSandboxHadNotSaved(t *testing.T) {
	t.Parallel()
	s := newBinary(t)
	chat := s.chat(t, berth.ChatOptions{CLI: berth.Codex})
	say(t, chat, "TEXT")
	s.request(t, "PUT", "/v1/chats/"+chat.ID+"/files/put", "kept").is(t, 204)
	tb.Check(t, syscall.Kill(tb.Family(s.cmd.Process.Pid)[1], syscall.SIGKILL))
	tb.Eventually(t, "the sandbox has died", func() bool { return len(tb.Family(s.cmd.Process.Pid)) == 1 })
	for _, trigger := range []string{"submit-message", "regenerate-message"} {
		body := object{"id": chat.ID, "trigger": trigger, "messages": []object{{"id": "m", "role": "user", "parts": []object{{"type": "text", "text": "TEXT"}}}}}
		s.request(t, "POST", "/v1/ai/chat", marshal(body)).is(t, 200, `"status":"completed"`)
	}
	tb.Equal(t, "the file", shell(t, chat, "cat put"), "kept")
}
