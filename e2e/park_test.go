package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func (s *server) awaitParked(t *testing.T, chat *berth.Chat) {
	t.Helper()
	tb.Eventually(t, "the chat is parked", func() bool { return !tb.Must(s.Chat(t.Context(), chat.ID))(t).Live })
}

func TestParkAndWake(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--idle-time=50ms")
	chat := s.chat(t, berth.ChatOptions{})
	shell(t, chat, "true") // and parked before its first turn
	var marks []string
	for range rounds(2, 20) {
		s.awaitParked(t, chat)
		tb.Eventually(t, "its processes have ended", func() bool { return s.gauge(t, "berth_sandboxes_live") == 0 })
		tb.Equal(t, "memory", knows(t, chat, marks), marks)
		marks = append(marks, unique())
		say(t, chat, "TEXT "+marks[len(marks)-1])
	}

	s.awaitParked(t, chat)
	shell(t, chat, "rm -r ~/.*/sessions")
	probe := unique()
	tb.Contains(t, "notices", say(t, chat, "TEXT "+probe).notices(), "could not resume", "transcript")
	tb.Equal(t, "the transcript", scriptedModel.Last(probe).Has("User: TEXT "+marks[0]+"\nYou: "+tb.Greeting), true)
	s.awaitParked(t, chat)
	tb.Equal(t, "the new session", knows(t, chat, []string{probe}), []string{probe})
}

// The same changes are made in a sandbox that stays live, and in one that is
// parked, by time or for room, and forked.
func TestNoWriteIsLost(t *testing.T) {
	t.Parallel()
	s, r := newServer(t, "--idle-time=30ms", "--max-live=1"), rand.New(rand.NewPCG(7, 0))
	reference := sharedServer(t).chat(t, berth.ChatOptions{})
	chat, rival := s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{})
	const enter, check = "mkdir -p tree; cd tree\n", "cd tree; test ! -e /etc/hostname; ls -A ~ | grep -vx .codex | xargs; " + listing + " || true"
	script := "mv ~/.codex a; mv ~/.gemini b; find ~ -mindepth 1 -delete; rm /etc/hostname\n"
	for round := range rounds(25, 200) {
		script += randomChanges(r, 6)
		shell(t, chat, enter+script)
		shell(t, reference, enter+script)
		switch script = ""; r.IntN(3) {
		case 0:
			s.awaitParked(t, chat)
		case 1:
			shell(t, rival, "true")
		case 2:
			say(t, chat, "TEXT")
			original := chat
			chat = tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t)
			tb.Check(t, original.Delete(t.Context()))
		}
		tb.Equal(t, fmt.Sprint("round ", round), shell(t, chat, check), shell(t, reference, check))
	}
}

func TestQueue(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=2", "--max-queue=1")
	var chats []*berth.Chat
	for range 4 {
		chats = append(chats, s.chat(t, berth.ChatOptions{}))
	}
	live := func() (list string) {
		for _, chat := range chats {
			list += fmt.Sprint(tb.Must(s.Chat(t.Context(), chat.ID))(t).Live, " ")
		}
		return list
	}
	for _, i := range []int{0, 1, 0, 2} {
		shell(t, chats[i], "true")
	}
	tb.Equal(t, "the longest idle is parked", live(), "true false true false ")

	tb.Check(t, sendError(t, chats[0], "SLOW 5000"))
	tb.Check(t, sendError(t, chats[1], "SLOW 5000"))
	replies := make(chan reply, 2)
	var senders sync.WaitGroup
	defer senders.Wait()
	for _, chat := range chats[2:] {
		senders.Go(func() { replies <- s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message": "TEXT"}`) })
	}
	turnedAway := <-replies
	tb.Equal(t, "past the queue", fmt.Sprint(turnedAway.status, " ", turnedAway.header.Get("Retry-After")), "429 5")
	tb.Equal(t, "work is never parked", live(), "true true false false ")
	tb.Check(t, chats[0].Cancel(t.Context()))
	tb.Contains(t, "the one that waited", (<-replies).body, `"completed"`)
	tb.Check(t, chats[1].Cancel(t.Context()))
}

// A client that has seen a turn finish may count on that sandbox's place.
func TestNoQueueIsNeededAfterATurn(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1", "--max-queue=0")
	chats := []*berth.Chat{s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{})}
	for i := range 6 {
		say(t, chats[i%2], "TEXT")
	}
}

func TestBackgroundWorkGoesOn(t *testing.T) {
	t.Parallel()
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	shell(t, chat, `head -c 60000000 /dev/urandom > /tmp/big
		(while :; do n=$((n+1)); echo $n >> first; echo $n >> second; done) >/dev/null 2>&1 &
		sleep 1000 >/dev/null & kill -STOP $!; echo $! > stopped
		until grep -q ') T' /proc/$!/stat; do :; done`)
	for turn := 1; turn <= 3; turn++ {
		say(t, chat, "TEXT")
		first, second := strings.Count(readAt(t, chat, "first", turn), "\n"), strings.Count(readAt(t, chat, "second", turn), "\n")
		if first-second != 0 && first-second != 1 {
			t.Errorf("the checkpoint is of no one moment: %d and %d lines", first, second)
		}
		tb.Eventually(t, "the loop goes on", func() bool { return strings.Count(string(readFile(t, chat, "first")), "\n") > first })
	}
	tb.Equal(t, "a process that was stopped before", shell(t, chat, "cut -d' ' -f3 /proc/$(cat stopped)/stat"), "T")
}

func TestExpiry(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--expire-after=700ms")
	idle := s.chat(t, berth.ChatOptions{})
	shell(t, s.chat(t, berth.ChatOptions{}), "sleep 1.6")
	working := s.chat(t, berth.ChatOptions{})
	result := try(t, working, "SLOW 5000", once[event.TurnStarted](func() {
		for _, chat := range []*berth.Chat{idle, s.chat(t, berth.ChatOptions{})} {
			tb.Eventually(t, "the idle chat has expired", func() bool { return s.request(t, "GET", "/v1/chats/"+chat.ID, "").status == 404 })
		}
		s.request(t, "POST", "/v1/chats/"+working.ID+"/cancel", "")
	}))
	tb.Equal(t, "the chat at work", result.Status, event.Cancelled)
}
