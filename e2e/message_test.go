package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// untilGo is a turn that lasts until the test calls letGo.
const untilGo = "SHELL until rm /tmp/go 2>/dev/null; do sleep 0.02; done; echo gone"

func letGo(t *testing.T, chat *berth.Chat) { shell(t, chat, "touch /tmp/go") }

// awaitEvent follows a chat from a seq to its next event of type T.
func awaitEvent[T event.Data](t *testing.T, chat *berth.Chat, after int64) (T, int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for e, err := range chat.Follow(ctx, after) {
		if err != nil {
			t.Fatalf("no %T came after %d: %v\n%s", *new(T), after, err, story(t, chat))
		}
		if data, ok := e.Data.(T); ok {
			return data, e.Seq
		}
	}
	panic("Follow ends only with an error")
}

func postText(t *testing.T, chat *berth.Chat, when event.WhenBusy, id, text string, files ...berth.Attachment) berth.PostedMessage {
	t.Helper()
	return tb.Must(chat.Post(t.Context(), berth.Post{WhenBusy: when, Message: berth.Message{ID: id, Text: text, Files: files}}))(t)
}

// busy begins a turn of untilGo, and returns once its command runs.
func busy(t *testing.T, chat *berth.Chat, id string) berth.PostedMessage {
	t.Helper()
	m := postText(t, chat, event.Queue, id, untilGo)
	awaitEvent[event.ToolStarted](t, chat, m.Seq)
	return m
}

// turnOf waits for the end of the turn that takes a message, and returns its events from then on.
func turnOf(t *testing.T, chat *berth.Chat, m berth.PostedMessage) turn {
	t.Helper()
	var events tb.Events
	for e, err := range chat.FollowMessage(t.Context(), m) {
		tb.Check(t, err)
		events = append(events, e.Data)
	}
	return turn{events, tb.Only[event.TurnFinished](t, events)}
}

// story returns a chat's log in a few words: what has become of its messages and turns.
func story(t *testing.T, chat *berth.Chat) string {
	t.Helper()
	var words []string
	var seq int64
	for e, err := range chat.Events(t.Context(), 0) {
		tb.Check(t, err)
		seq++
		tb.Equal(t, "seq", e.Seq, seq)
		switch d := e.Data.(type) {
		case event.MessageAccepted:
			words = append(words, "+"+d.ID)
		case event.MessageWithdrawn:
			words = append(words, "-"+d.ID)
		case event.TurnStarted:
			words = append(words, "["+d.MessageID)
		case event.MessageDelivered:
			words = append(words, "!"+d.ID)
		case event.TurnPaused:
			words = append(words, "paused")
		case event.TurnResumed:
			words = append(words, "resumed")
		case event.TurnFinished:
			words = append(words, string(d.Status)+"]")
		}
	}
	return strings.Join(words, " ")
}

func waiting(t *testing.T, chat *berth.Chat) (ids []string) {
	for _, m := range tb.Must(chat.Queue(t.Context()))(t) {
		ids = append(ids, m.ID)
	}
	return ids
}

func TestMessageQueue(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat, ctx := s.chat(t, berth.ChatOptions{}), t.Context()
	busy(t, chat, "a")
	b := tb.Must(chat.Post(ctx, berth.Post{Message: berth.Message{
		ID: "b", Text: "SHELL cat uploads/note uploads/empty; echo $WORD", IdempotencyKey: "once",
		Files:  []berth.Attachment{{Name: "note", Content: []byte("attached ")}, {Name: "empty", Content: []byte{}}},
		Update: &berth.ChatPatch{Env: map[string]*string{"WORD": new("updated")}},
	}}))(t)
	postText(t, chat, "", "c/d", "TEXT")
	lost := postText(t, chat, "", "lost", "TEXT", berth.Attachment{Path: "none"})
	last := postText(t, chat, "", "e", "TEXT")
	tb.Equal(t, "the queue", waiting(t, chat), []string{"b", "c/d", "lost", "e"})
	tb.Equal(t, "the chat's count", via(t, s, chat).Queued, 4)

	again := berth.Post{Message: berth.Message{Text: b.Text, IdempotencyKey: "once", Files: []berth.Attachment{{Name: "note", URL: "data:,"}, {Name: "empty", URL: "data:,"}}}}
	tb.Equal(t, "a repeat", tb.Must(chat.Post(ctx, again))(t), b)
	for _, c := range []struct {
		body, key string
		status    int
		code      string
	}{
		{`{"message": "other"}`, "once", 422, "idempotency_key_reused"},
		{`{"message": "TEXT", "message_id": "e"}`, "", 409, "message_exists"},
		{`{"message": "TEXT", "when_busy": "reject"}`, "", 409, "turn_running"},
		{`{"message": "TEXT", "when_busy": "later"}`, "", 422, "when_busy"},
		{`{"message": "TEXT", "message_id": ".."}`, "", 422, "cannot be"},
		{`{"message": " "}`, "", 422, "blank"},
		{`{"message": "TEXT", "update": {"env": {"HOME": "/"}}}`, "", 422, "HOME"},
		{`{"message": "TEXT", "when_busy": "steer", "effort": "low"}`, "", 422, "cannot have"},
	} {
		r := s.request(t, "POST", "/v1/chats/"+chat.ID+"/messages", c.body, "Idempotency-Key", c.key)
		tb.Equal(t, c.body, r.status, c.status)
		tb.Contains(t, c.body, r.body, c.code)
	}
	refused(t, sendError(t, chat, "TEXT"), 409, "turn_running")
	tb.Check(t, errors.Join(chat.Withdraw(ctx, "c/d"), chat.Withdraw(ctx, "c/d")))
	refused(t, chat.Withdraw(ctx, "a"), 409, "message_started")
	refused(t, chat.Withdraw(ctx, "z"), 404, "message_not_found")

	letGo(t, chat)
	tb.Contains(t, "its files and its update", turnOf(t, chat, b).Text(), "attached updated")
	turnOf(t, chat, last)
	for _, err := range chat.FollowMessage(ctx, lost) {
		tb.Contains(t, "why a message could not begin", fmt.Sprint(err), "none")
	}
	tb.Equal(t, "the log", story(t, chat), "+a [a !a +b +c/d +lost +e -c/d completed] [b !b completed] -lost [e !e completed]")
	record := tb.Must(chat.Posted(ctx, "e"))(t)
	tb.Equal(t, "the record", fmt.Sprint(record.Status, record.Turn), "started3")

	fork := tb.Must(chat.Fork(ctx, berth.ForkOptions{Turn: new(1)}))(t)
	defer fork.Delete(ctx) //nolint:errcheck // The server is shared.
	turnOf(t, fork, postText(t, fork, event.Reject, "f", "TEXT"))
	tb.Equal(t, "a fork's log", story(t, fork), "+a [a !a +b +c/d +lost +e -c/d completed] -b -lost -e +f [f !f completed]")
}

func TestCancelAndTheQueue(t *testing.T) {
	t.Parallel()
	chat, ctx := sharedServer(t).chat(t, berth.ChatOptions{}), t.Context()
	busy(t, chat, "a")
	b := postText(t, chat, event.Queue, "b", untilGo)
	postText(t, chat, event.Queue, "c", "TEXT")
	postText(t, chat, event.Queue, "d", "TEXT")
	urgent := postText(t, chat, event.Interrupt, "urgent", untilGo)
	awaitEvent[event.ToolStarted](t, chat, urgent.Seq)
	tb.Check(t, chat.CancelTurn(ctx, berth.CancelOptions{MessageID: "c"}))
	tb.Check(t, chat.Cancel(ctx))
	_, seq := awaitEvent[event.ToolStarted](t, chat, b.Seq)
	awaitEvent[event.ToolStarted](t, chat, seq)
	tb.Check(t, chat.CancelTurn(ctx, berth.CancelOptions{MessageID: "a", Queue: "clear"}))
	tb.Equal(t, "the queue, after a cancel that came late", waiting(t, chat), []string{"d"})
	tb.Check(t, chat.CancelTurn(ctx, berth.CancelOptions{MessageID: "b", Queue: "clear"}))
	tb.Equal(t, "the log", story(t, chat), "+a [a !a +b +c +d +urgent cancelled] [urgent !urgent -c cancelled] [b !b -d cancelled]")

	busy(t, chat, "e")
	for i := range 100 {
		postText(t, chat, event.Queue, fmt.Sprint(i), "TEXT")
	}
	_, err := chat.Post(ctx, berth.Post{Message: berth.Message{Text: "TEXT"}})
	refused(t, err, 429, "queue_full", "100")
	postText(t, chat, event.Interrupt, "always", untilGo)
	tb.Check(t, chat.Delete(ctx))
}

// The stub cannot take a message while it works.
func TestSteeringByInterrupt(t *testing.T) {
	t.Parallel()
	chat, mark := sharedServer(t).chat(t, berth.ChatOptions{}), unique()
	first := busy(t, chat, "a")
	postText(t, chat, event.Queue, "later", "TEXT")
	postText(t, chat, event.Steer, "b", "SHELL cat uploads/note # "+mark, berth.Attachment{Name: "note", Content: []byte("attached")})
	tb.Check(t, chat.Withdraw(t.Context(), "later"))
	letGo(t, chat)
	result := turnOf(t, chat, first)
	tb.Equal(t, "the answer", result.Text(), "Tool said: attached")
	tb.Equal(t, "the delivery", tb.Of[event.MessageDelivered](result.Events)[1].Files, []string{"uploads/note"})
	request := scriptedModel.Last(mark)
	tb.Equal(t, "the model has the work so far", request.Has("User: "+untilGo) && request.Has("output: gone"), true)
	turnOf(t, chat, postText(t, chat, event.Steer, "idle", "TEXT"))
	tb.Equal(t, "the log", story(t, chat), "+a [a !a +later +b -later !b completed] +idle [idle !idle completed]")
}

// Claude Code has a steer long before it takes it up.
func TestClearingASteerOnItsWay(t *testing.T) {
	t.Parallel()
	chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: berth.Claude})
	for _, cancel := range []berth.CancelOptions{{Queue: "clear"}, {MessageID: "b"}} {
		busy(t, chat, "a")
		tb.Eventually(t, "the CLI has a steer", func() bool {
			postText(t, chat, event.Steer, "b", "TEXT")
			shell(t, chat, "true")
			return chat.Withdraw(t.Context(), "b") != nil
		})
		tb.Check(t, chat.CancelTurn(t.Context(), cancel))
		tb.Contains(t, "the log", story(t, chat)+".", "+b -b cancelled].")
		tb.Equal(t, "the queue", waiting(t, chat), nil)
	}
}

func TestASteerStaysInPlanMode(t *testing.T) {
	t.Parallel()
	chat, ctx := sharedServer(t).chat(t, berth.ChatOptions{}), t.Context()
	plan := tb.Must(chat.Post(ctx, berth.Post{Message: berth.Message{Text: "SHELL sleep 600", Mode: event.PlanMode}}))(t)
	awaitEvent[event.ToolStarted](t, chat, plan.Seq)
	missed := postText(t, chat, event.Steer, "missed", "SHELL touch a")
	tb.Check(t, chat.Cancel(ctx))
	tb.Contains(t, "one that misses its turn", turnOf(t, chat, missed).Text(), "Read-only")

	busy(t, chat, "working")
	own := tb.Must(chat.Post(ctx, berth.Post{WhenBusy: event.Steer, Message: berth.Message{Text: "SHELL touch b", Mode: event.PlanMode}}))(t)
	letGo(t, chat)
	tb.Contains(t, "one that asks for it", turnOf(t, chat, own).Text(), "Read-only")
}

func TestCancelBeforeAPostedMessageBegins(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1", "--pool-memory=0")
	other, chat := s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{})
	busy(t, other, "a")
	postText(t, chat, event.Queue, "b", "TEXT")
	next := postText(t, chat, event.Queue, "c", "TEXT")
	tb.Check(t, chat.Cancel(t.Context()))
	letGo(t, other)
	turnOf(t, chat, next)
	tb.Equal(t, "the log", story(t, chat), "+b +c -b [c !c completed]")
}

func TestQueueOutlivesTheServer(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, before *server, crash func() (after *server)) {
		working, idle := before.chat(t, berth.ChatOptions{CLI: berth.Claude}), before.chat(t, berth.ChatOptions{CLI: berth.Gemini})
		busy(t, working, "a")
		postText(t, working, event.Queue, "b", "SHELL cat uploads/note >> ran", berth.Attachment{Name: "note", Content: []byte("b\n")})
		postText(t, working, event.Queue, "c", "SHELL echo c >> ran")
		starting := postText(t, idle, event.Queue, "d", "SHELL cat uploads/note >> ran", berth.Attachment{Name: "note", Content: []byte("d\n")})
		awaitEvent[event.TurnStarted](t, idle, starting.Seq) // Gemini CLI takes seconds to start.
		after := crash()
		working, idle = via(t, after, working), via(t, after, idle)
		tb.Eventually(t, "they have run, with no client", func() bool { return strings.HasSuffix(story(t, working), "!c completed]") })
		tb.Equal(t, "the log", story(t, working), "+a [a !a +b +c failed] [b !b completed] [c !c completed]")
		turnOf(t, idle, starting)
		tb.Equal(t, "a turn that the agent had not begun", story(t, idle), "+d [d !d completed]")
		tb.Equal(t, "what ran", shell(t, working, "xargs < ran")+" "+shell(t, idle, "cat ran"), "b c d")
	}
	t.Run("killed", func(t *testing.T) {
		t.Parallel()
		s := newBinary(t, "--pool-memory=0")
		check(t, s, func() *server { s.kill(); s.start(t); return s })
	})
	t.Run("a lost node", func(t *testing.T) {
		t.Parallel()
		c := newBinaryCluster(t, "--pool-memory=0")
		check(t, c.a, func() *server { c.a.kill(); return c.b })
	})
}
