package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

// workspace describes every file there, and what it holds.
func workspace(t *testing.T, chat *berth.Chat) string {
	t.Helper()
	return shell(t, chat, `find . -type f -size -100k -printf '%P=' -exec cat {} \; -printf '\n' -o -type f -printf '%P\n' | grep . | LC_ALL=C sort | paste -sd' '`)
}

func put(t *testing.T, chat *berth.Chat, path, content string) {
	t.Helper()
	tb.Check(t, chat.WriteFile(t.Context(), path, strings.NewReader(content)))
}

// useChat posts a user's message as useChat does. More has other fields of the body.
func (s *server) useChat(t *testing.T, chat *berth.Chat, id, text string, more object, files ...object) reply {
	t.Helper()
	body := object{"id": chat.ID, "messages": []object{{"id": id, "role": "user", "parts": append(files, object{"type": "text", "text": text})}}}
	for name, value := range more {
		body[name] = value
	}
	return s.request(t, "POST", "/v1/ai/chat", marshal(body))
}

var regenerate = object{"trigger": "regenerate-message"}

// powerLoss kills a server that still runs, and starts it again without its sandboxes' directories.
func (s *server) powerLoss(t *testing.T) {
	if !s.inProcess {
		s.kill()
	}
	tb.Eventually(t, "the directories are gone", func() bool { return layer.Remove(filepath.Join(s.dir, "sandboxes")) == nil })
	s.start(t)
}

func logOf(t *testing.T, chat *berth.Chat) (events tb.Events) {
	for e, err := range chat.Events(t.Context(), 0) {
		tb.Check(t, err)
		events = append(events, e.Data)
	}
	return events
}

func TestRefusedMeansUnchanged(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--chat-tokens=350")
	chat := s.chat(t, berth.ChatOptions{Tools: berth.Tools{Client: []berth.ClientTool{{Name: "ask"}}}})
	put(t, chat, "uploads/y.txt", "mine")
	tb.Equal(t, "status", s.useChat(t, chat, "m1", "SHELL printf made > by-agent", nil).status, 200)
	tb.Check(t, sendError(t, chat, "MCP client.ask {}"))
	tb.Eventually(t, "a call waits", func() bool { return len(tb.Must(chat.Calls(t.Context()))(t).Calls) == 1 })
	state := func() string {
		now := tb.Must(s.Chat(t.Context(), chat.ID))(t)
		return fmt.Sprintln(workspace(t, chat), now.Head, now.Running, now.LastSeq, now.Metadata)
	}
	unchanged := func(what string, status int, request func() reply) {
		t.Helper()
		before := state()
		got := request()
		tb.Equal(t, what+": "+got.body, got.status, status)
		tb.Equal(t, "after "+what, state(), before)
	}
	message := func(files ...object) func() reply {
		return func() reply {
			body := object{"message": "TEXT", "files": files, "replace_waiting": true, "update": object{"metadata": object{"a": "b"}}}
			return s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", marshal(body))
		}
	}
	theirs := object{"name": "y.txt", "content_base64": []byte("theirs")}
	unchanged("a missing file", 404, message(theirs, object{"path": "nope.txt"}))
	unchanged("a URL that is not allowed", 403, message(theirs, object{"name": "z", "url": "https://files.example.test/z"}))
	unchanged("an edit with a bad file", 422, func() reply {
		return s.useChat(t, chat, "m1", "TEXT", regenerate, object{"type": "file", "url": "data:;base64,!"})
	})
	unchanged("a form that breaks off", 400, func() reply {
		return s.request(t, "POST", "/v1/chats/"+chat.ID+"/uploads", formPart("first")+"--b\r\nbroken", "Content-Type", "multipart/form-data; boundary=b")
	})

	tb.Contains(t, "an admitted message", message(theirs)().body, `"uploads/1-y.txt"`, `"completed"`)
	tb.Equal(t, "the turn that waited", tb.Must(chat.Turn(t.Context(), 2))(t).Status, "cancelled")
	tb.Equal(t, "metadata", tb.Must(s.Chat(t.Context(), chat.ID))(t).Metadata, map[string]string{"a": "b"})
	unchanged("a regenerate with no tokens left", 403, func() reply { return s.useChat(t, chat, "m1", "TEXT", regenerate) })
}

// The sandbox's place is not given up between the rewind and the turn, nor the files rewound before it has one.
func TestRegenerateOnAFullServer(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1", "--max-queue=0")
	chat := s.chat(t, berth.ChatOptions{})
	const count = "SHELL printf x >> runs"
	s.useChat(t, chat, "m1", count, nil)
	tb.Equal(t, "status", s.useChat(t, chat, "m1", count, regenerate).status, 200)
	busy := s.chat(t, berth.ChatOptions{})
	tb.Eventually(t, "another chat has the place", func() bool { return sendError(t, busy, "SLOW 5000") == nil })
	tb.Equal(t, "status", s.useChat(t, chat, "m1", count, regenerate).status, 429)
	tb.Equal(t, "rewinds", len(tb.Of[event.ChatRewound](logOf(t, chat))), 1)
	tb.Check(t, busy.Delete(t.Context()))
	tb.Equal(t, "files", workspace(t, chat), "runs=x")
}

func TestUndoTakesBackOnlyTheTurn(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	// It writes with no new request, as a dev server or an open terminal does.
	stdin, typed := io.Pipe()
	printed, stdout := io.Pipe()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		_, err := chat.Exec(t.Context(), berth.Command{Cmd: "sh", Args: []string{"-c", "echo; cat > by-process"}}, berth.Stdio{Stdin: stdin, Stdout: stdout})
		_ = stdout.CloseWithError(err)
	})
	tb.Must(printed.Read(make([]byte, 1)))(t)
	say(t, chat, "SHELL printf 1 > first")
	tb.Must(io.WriteString(typed, "later"))(t)
	tb.Check(t, typed.Close())
	tb.Must(io.ReadAll(printed))(t)

	attachment := object{"type": "file", "filename": "a.txt", "url": "data:,attached"}
	const message = "SHELL printf x >> by-agent"
	for _, more := range []object{nil, regenerate} {
		tb.Equal(t, "status", s.useChat(t, chat, "m2", message, more, attachment).status, 200)
	}
	const before = "by-process=later first=1 uploads/a.txt=attached"
	tb.Equal(t, "files", workspace(t, chat), "by-agent=x "+before)
	for _, turn := range []int{2, 3, berth.Latest} {
		patch := string(tb.Must(chat.TurnDiff(t.Context(), turn, "."))(t))
		tb.Equal(t, "files in "+patch, strings.Count(patch, "diff --git"), 1)
		tb.Contains(t, "the patch", patch, "b/by-agent")
	}

	put(t, chat, "by-put", "put")
	tb.Equal(t, "a refused message", s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message":"TEXT","files":[{"path":"nope"}]}`).status, 404)
	say(t, chat, "SHELL rm first")
	tb.Check(t, chat.RewindTo(t.Context(), berth.RewindOptions{BeforeTurn: new(4)}))
	tb.Equal(t, "files", workspace(t, chat), "by-agent=x by-process=later by-put=put first=1 uploads/a.txt=attached")
	tb.Equal(t, "head", tb.Must(s.Chat(t.Context(), chat.ID))(t).Head, 3)
	refused(t, chat.RewindTo(t.Context(), berth.RewindOptions{}), 422, "invalid_request", "before_turn")
	refused(t, chat.RewindTo(t.Context(), berth.RewindOptions{BeforeTurn: new(9)}), 404, "turn_not_found")
}

func TestOverTheDiskLimit(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--sandbox-disk=100", onSQLite)
	chat := s.chat(t, berth.ChatOptions{})
	s.useChat(t, chat, "m1", "TEXT", nil)
	try(t, chat, "SHELL printf edited > edit; fallocate -l 130M big").failed(t, "disk_limit")
	put(t, chat, "put", "acknowledged")
	const all = "big edit=edited put=acknowledged"
	refused(t, chat.Rewind(t.Context(), 1), 409, "unsaved_files", "discard_unsaved", "--sandbox-disk")
	tb.Contains(t, "a regenerate", s.useChat(t, chat, "m1", "TEXT", regenerate).body, "unsaved_files")
	tb.Equal(t, "files", workspace(t, chat), all)

	grow := func(size, name string) {
		t.Helper()
		before := len(tb.Of[event.Notice](logOf(t, chat)))
		_, err := chat.Exec(t.Context(), berth.Command{Cmd: "sh", Args: []string{"-c", "printf new > small; fallocate -l " + size + " " + name + "; sleep 600"}}, berth.Stdio{})
		if err != nil {
			tb.Contains(t, "the error", err.Error(), "--sandbox-disk")
		}
		tb.Eventually(t, "the chat is told", func() bool { return len(tb.Of[event.Notice](logOf(t, chat))) > before })
	}
	grow("80M", "more")
	tb.Equal(t, "files", workspace(t, chat), "big edit=edited more put=acknowledged small=new")
	tb.Equal(t, "dropped", tb.Of[event.FilesDropped](logOf(t, chat)), nil)

	grow("2100M", "huge")
	dropped := tb.Only[event.FilesDropped](t, logOf(t, chat))
	tb.Equal(t, "dropped", dropped.Paths, []string{"/workspace/huge"})
	shell(t, chat, "rm more small")
	tb.Equal(t, "files", workspace(t, chat), all)

	tb.Check(t, s.stop())
	s.powerLoss(t)
	tb.Equal(t, "files after parking and a power loss", workspace(t, chat), all)
	tb.Check(t, chat.RewindTo(t.Context(), berth.RewindOptions{Turn: new(1), DiscardUnsaved: true}))
	tb.Equal(t, "files", workspace(t, chat), "")
	say(t, tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t), "TEXT")
}

// No checkpoint takes a tree this deep, so each save fails until it is gone.
func TestFailedSaveKeepsTheFiles(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--idle-time=300ms", onSQLite)
	chat := s.chat(t, berth.ChatOptions{})
	say(t, chat, "TEXT")
	shell(t, chat, `printf edited > edit; mkdir -p /tmp/deep/$(printf 'a/%.0s' $(seq 2100))`)
	tb.Eventually(t, "a save has failed", func() bool { return strings.Contains(s.log(), `its files are kept" sandbox=`+chat.SandboxID) })
	refused(t, chat.Rewind(t.Context(), 1), 409, "unsaved_files", "nested")

	dir := filepath.Join(s.dir, "sandboxes", chat.SandboxID)
	stamp := filepath.Join(dir, "stamp")
	tb.Contains(t, "the stamp, which must hold after a reboot", string(tb.Must(os.ReadFile(stamp))(t)), "synced")
	tb.Check(t, os.Rename(stamp, stamp+".away"))
	tb.Check(t, os.Mkdir(stamp, 0o700))
	tb.Equal(t, "a read while the stamp cannot be read", s.request(t, "GET", "/v1/chats/"+chat.ID+"/files/edit", "").status, 500)
	tb.Check(t, os.Remove(stamp))
	tb.Check(t, os.Rename(stamp+".away", stamp))

	tb.Check(t, os.Rename(filepath.Join(dir, "upper/root/tmp/deep"), filepath.Join(s.dir, "trash/deep")))
	tb.Eventually(t, "the save is tried again", func() bool { _, err := os.Stat(filepath.Join(dir, "dirty")); return os.IsNotExist(err) })
	tb.Check(t, s.stop()) // which has nothing more to save
	s.powerLoss(t)
	tb.Equal(t, "files", workspace(t, chat), "edit=edited")
}

func TestAcknowledgedFilesSurviveAPowerLoss(t *testing.T) {
	t.Parallel()
	s := newBinary(t)
	chat := s.chat(t, berth.ChatOptions{CLI: berth.Codex})
	say(t, chat, "SHELL mkdir real; ln -s real link; printf old > kept; printf old > replaced")
	put(t, chat, "link/through", "linked")
	shell(t, chat, "printf never > unacknowledged")
	put(t, chat, "replaced", "new")
	put(t, chat, "a/b/c", "deep")
	tb.Must(chat.Upload(t.Context(), "u", strings.NewReader("uploaded")))(t)
	s.powerLoss(t)
	// The one that is missing shows that a write saves its own path, and does not walk the tree.
	const want = "a/b/c=deep kept=old real/through=linked replaced=new uploads/u=uploaded"
	tb.Equal(t, "files", workspace(t, chat), want)

	for _, err := range chat.SendMessage(t.Context(), berth.Message{Text: "SLOW 5000", Files: []berth.Attachment{{Name: "v", Content: []byte("attached")}}}) {
		tb.Check(t, err)
		break
	}
	s.powerLoss(t)
	tb.Equal(t, "files", workspace(t, chat), want+" uploads/v=attached")
}

// While the attachment downloads, the sandbox's head moves on and collection runs.
func TestSlowAttachmentAndCollection(t *testing.T) {
	t.Parallel()
	asked, done := make(chan struct{}), make(chan struct{})
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(asked)
		<-done
		fmt.Fprint(w, "slow")
	}))
	defer files.Close()
	host := strings.TrimPrefix(files.URL, "http://")
	s := configured(t, "[network]\ndefault = [\""+host+"\"]\nceiling = [\""+host+"\"]\n")
	chat := s.chat(t, berth.ChatOptions{})
	put(t, chat, "note", "first")
	sent := make(chan reply)
	go func() {
		sent <- s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", marshal(object{"message": "TEXT", "files": []object{{"name": "f", "url": files.URL}}}))
	}()
	<-asked
	put(t, chat, "note", "second")
	tb.Check(t, s.chat(t, berth.ChatOptions{}).Delete(t.Context()))
	close(done)
	tb.Contains(t, "the turn", (<-sent).body, `"completed"`)
	tb.Check(t, chat.RewindTo(t.Context(), berth.RewindOptions{BeforeTurn: new(1)}))
	tb.Equal(t, "files", workspace(t, chat), "note=second uploads/f=slow")
}

// formPart returns a part of a form whose boundary is "b". Its content is its name, as that is sent.
func formPart(name string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"" + name + "\"\r\n\r\n" + name + "\r\n"
}

func TestUploadsKeepTheirNames(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat, long := s.chat(t, berth.ChatOptions{}), strings.Repeat("é", 125)+"x.csv"
	names := [][2]string{ // as sent, and as stored
		{"data.csv", "data.csv"}, {"data.csv", "1-data.csv"}, {`C:\fakepath\data.csv`, "2-data.csv"},
		{`ends\`, `ends\`}, {"say %22hi%22.txt", `say "hi".txt`}, {`old \"curl\".txt`, `old "curl".txt`},
		{"100%25; a=b.txt", "100%25; a=b.txt"}, {"two%0Alines", "two\nlines"}, {long, long}, {long, "1-" + long[2:]},
	}
	var form strings.Builder
	for _, name := range names {
		form.WriteString(formPart(name[0]))
	}
	got := s.request(t, "POST", "/v1/chats/"+chat.ID+"/uploads", form.String()+"--b--\r\n", "Content-Type", "multipart/form-data; boundary=b")
	files, _ := got.lines(t)[0]["files"].([]any)
	if len(files) != len(names) {
		t.Fatalf("got %d: %s", got.status, got.body)
	}
	for i, name := range names {
		tb.Equal[any](t, "path", files[i].(object)["path"], "uploads/"+name[1])
		content := tb.Must(chat.OpenFile(t.Context(), "uploads/"+name[1]))(t)
		tb.Equal(t, "content", string(tb.Must(io.ReadAll(content))(t)), name[0])
		tb.Check(t, content.Close())
	}
	tb.Equal(t, "the next", tb.Must(chat.Upload(t.Context(), "data.csv", bytes.NewReader(nil)))(t).Path, "uploads/3-data.csv")
}
