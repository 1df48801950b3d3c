package e2e

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func TestAttachmentsComeBackAsTheyWereSent(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	for _, message := range []string{"SHELL printf +agent >> uploads/a.txt; cp uploads/* seen", "SHELL printf +agent >> uploads/a.txt; mv uploads/a.txt seen"} {
		chat := s.chat(t, berth.ChatOptions{})
		s.useChat(t, chat, "m1", message, nil, object{"type": "file", "filename": "a.txt", "url": "data:,original"}).is(t, 200)
		first := workspace(t, chat)
		stored := s.request(t, "GET", "/v1/ai/chat/"+chat.ID+"/messages", "").lines(t)[0]["messages"].([]any)[0].(object)["parts"].([]any)[0].(object)
		tb.Equal(t, "the link", s.request(t, "GET", strings.TrimPrefix(stored["url"].(string), s.url), "").body, "original")
		s.useChat(t, chat, "m1", message, regenerate, stored).is(t, 200)
		tb.Equal(t, "files after regenerating", workspace(t, chat), first)
	}
}

func TestTurnWhoseStartIsNotSaved(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	say(t, chat, "SHELL printf 1 > notes")
	shell(t, chat, `printf mine > notes; mkdir -p /tmp/deep/$(printf 'a/%.0s' $(seq 2100))`)
	const message = "SHELL find /tmp/deep -delete; printf agent > other"
	s.useChat(t, chat, "m2", message, nil).is(t, 200, "cannot be undone by itself")
	refused(t, chat.RewindTo(t.Context(), berth.RewindOptions{BeforeTurn: new(2)}), 409, "unsaved_files", "discard_unsaved")
	s.useChat(t, chat, "m2", message, regenerate).is(t, 409, "unsaved_files")
	s.request(t, "GET", "/v1/chats/"+chat.ID+"/diff?turn=2", "").is(t, 409, "unsaved_files")
	tb.Equal(t, "files", workspace(t, chat), "notes=mine other=agent")
	tb.Check(t, chat.RewindTo(t.Context(), berth.RewindOptions{BeforeTurn: new(2), DiscardUnsaved: true}))
	tb.Equal(t, "files", workspace(t, chat), "notes=1")
}

func TestFilesThatDoNotFitAreRefused(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--sandbox-disk=19")
	chat, big := s.chat(t, berth.ChatOptions{}), strings.Repeat("x", 22<<20)
	path := "/v1/chats/" + chat.ID
	put(t, chat, "doc", "kept")
	shell(t, chat, "touch /dev/shm/same-boot")

	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, content := range []string{"small", big} {
		tb.Must(io.WriteString(tb.Must(form.CreateFormFile("file", "a.txt"))(t), content))(t)
	}
	tb.Check(t, form.Close())
	s.request(t, "POST", path+"/uploads", body.String(), "Content-Type", form.FormDataContentType()).is(t, 413, "disk_limit", "--sandbox-disk")
	s.request(t, "PUT", path+"/files/doc", big).is(t, 413, "disk_limit")
	message := berth.Message{Text: "TEXT", Files: []berth.Attachment{{Name: "big", Content: []byte(big[:11<<20])}}}
	s.request(t, "POST", path+"/turns", marshal(message)).is(t, 413, "disk_limit")
	tb.Equal(t, "files", workspace(t, chat), "doc=kept")
	shell(t, chat, "test -e /dev/shm/same-boot")
	put(t, chat, "fits", big[:3<<20])
}

func TestNoCheckpointHasHalfAnUpload(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	if shell(t, chat, "sort -V <<E | head -1\n6.10\n$(uname -r)\nE") != "6.10" {
		t.Skip("overlayfs has files with no name only since Linux 6.10")
	}
	content, sender := io.Pipe()
	var uploading sync.WaitGroup
	defer uploading.Wait()
	defer sender.Close()
	uploading.Go(func() { _ = chat.WriteFile(t.Context(), "dir/slow", content) })
	tb.Must(sender.Write(make([]byte, 1<<20)))(t)
	shell(t, chat, "until test -d dir; do sleep .05; done")
	say(t, chat, "TEXT")
	tb.Equal(t, "the turn's files", workspace(t, tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t)), "")
}

func TestAttachmentsWhenUploadsIsNoDirectory(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	shell(t, chat, "printf mine > uploads; ln -s nowhere 1-uploads")
	post := func(name string) reply {
		return s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message":"TEXT","files":[{"name":"`+name+`","content_base64":"YQ=="}]}`, "Idempotency-Key", "k")
	}
	post("a").is(t, http.StatusOK)
	post("a").is(t, http.StatusOK)
	post("b").is(t, 422, "idempotency_key_reused")
	tb.Equal(t, "attached", tb.Only[event.TurnStarted](t, logOf(t, chat)).Files, []string{"2-uploads/a"})
	tb.Equal(t, "files", workspace(t, chat), "2-uploads/a=a uploads=mine")
}
