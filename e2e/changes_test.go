package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// changesOf follows a chat's changes over one reply, which the Go client would open again. It returns after the first reset.
func (s *server) changesOf(t *testing.T, chat *berth.Chat) (next func() berth.Changes) {
	resp := s.open(t, "GET", "/v1/chats/"+chat.ID+"/changes", "")
	t.Cleanup(func() { _ = resp.Body.Close() })
	lines := json.NewDecoder(resp.Body)
	next = func() (line berth.Changes) {
		t.Helper()
		tb.Check(t, lines.Decode(&line))
		return line
	}
	tb.Equal(t, "the first line", next(), reset)
	return next
}

var reset = berth.Changes{Type: berth.ChangesReset}

func written(path string) berth.Changes {
	return berth.Changes{Type: berth.ChangesListed, Changes: []berth.PathChange{{Path: path, Kind: berth.PathWritten}}}
}

// awaitWritten skips lines until one says that a path was written.
func awaitWritten(next func() berth.Changes, path string) {
	for found := false; !found; {
		found = slices.Contains(next().Changes, written(path).Changes[0])
	}
}

func TestChangesDuringATurn(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	shell(t, chat, "true")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pull, stop := iter.Pull2(chat.FollowChanges(ctx))
	defer stop()
	next := func() berth.Changes {
		line, err, _ := pull()
		tb.Check(t, err)
		return line
	}
	tb.Equal(t, "the first line", next(), reset)
	say(t, chat, "SHELL touch a; until [ -e b ]; do sleep 0.02; done", once[event.ToolStarted](func() {
		tb.Equal(t, "the agent's write", next(), written("a"))
		tb.Check(t, chat.WriteFile(ctx, "b", strings.NewReader("")))
	}))
	awaitWritten(next, "b")
	tb.Check(t, chat.Rewind(ctx, 0))
	tb.Equal(t, "after a rewind", next(), reset)

	tb.Check(t, chat.Delete(ctx))
	var err error
	for err == nil {
		_, err, _ = pull()
	}
	refused(t, err, 404, "chat_not_found")
}

func TestChangesAcrossParking(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, a, b *server) {
		chat := a.chat(t, berth.ChatOptions{})
		say(t, chat, "TEXT")
		a.awaitParked(t, chat)
		onA, onB := a.changesOf(t, chat), b.changesOf(t, chat) // Wherever it wakes, one is on another node.
		tb.Equal(t, "live for a follower", via(t, a, chat).Live, false)
		for i, s := range []*server{a, b} {
			name := fmt.Sprint("file", i)
			terminal := tb.Must(via(t, s, chat).Terminal(t.Context(), 80, 24))(t) // It keeps the chat live.
			tb.Must(fmt.Fprintf(terminal, "while sleep 0.05; do touch %s; done\n", name))(t)
			awaitWritten(onA, name)
			awaitWritten(onB, name)
			tb.Check(t, terminal.Close())
			s.awaitParked(t, chat)
		}
	}
	t.Run("one machine", func(t *testing.T) {
		s := newServer(t, "--idle-time=50ms")
		test(t, s, s)
	})
	t.Run("cluster", func(t *testing.T) {
		c := newCluster(t, "--idle-time=50ms")
		test(t, c.a, c.b)
	})
}

func TestChangesOfAParkedChat(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--idle-time=1ms")
	chat := s.chat(t, berth.ChatOptions{})
	say(t, chat, "SHELL touch a")
	s.awaitParked(t, chat)
	next := s.changesOf(t, chat)
	tb.Check(t, chat.Rewind(t.Context(), 0))
	tb.Equal(t, "after a rewind", next(), reset)
	tb.Check(t, chat.WriteFile(t.Context(), "b", strings.NewReader("")))
	tb.Equal(t, "after a brief wake", next(), reset)
}

func TestWritesThatNameAVersion(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--idle-time=50ms")
	chat := s.chat(t, berth.ChatOptions{})
	replace := func(path, version, text string) (string, error) {
		return chat.ReplaceFile(t.Context(), path, version, strings.NewReader(text))
	}
	first := tb.Must(replace("f", "", "one"))(t)
	_, err := replace("f", "", "again")
	refused(t, err, 412, "file_changed", "exists")

	s.awaitParked(t, chat)
	path := "/v1/chats/" + chat.ID + "/files/f"
	tb.Equal(t, "the checkpoint's ETag", s.request(t, "GET", path+"?turn=now", "").header.Get("ETag"), first)
	content, version, err := chat.OpenFileVersion(t.Context(), "f")
	tb.Check(t, err)
	tb.Check(t, content.Close())
	tb.Equal(t, "the version after parking", version, first)

	second := tb.Must(replace("f", first, "two"))(t)
	s.request(t, "PUT", path, "two", "If-Match", first+", W/"+second).is(t, 204)
	s.request(t, "PUT", path, "two", "If-Match", "*").is(t, 204)
	s.request(t, "PUT", path, "two", "If-Match", "").is(t, 412)
	s.request(t, "PUT", path, "two", "If-None-Match", first).is(t, 422, "must be *")
	shell(t, chat, "printf six > f")
	_, err = replace("f", second, "ten")
	refused(t, err, 412, "file_changed", "has changed")
	_, err = replace("gone/f", second, "ten")
	refused(t, err, 412, "file_changed", "does not exist")
	tb.Equal(t, "what is left", shell(t, chat, "ls -A; cat f"), "f\nsix")
}
