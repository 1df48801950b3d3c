package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func TestCancelNamesItsTurn(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	checkNamedCancel(t, s, s.chat(t, berth.ChatOptions{}))
}

func TestCancelNamesItsTurnOnAnotherNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	checkNamedCancel(t, c.b, c.a.chat(t, berth.ChatOptions{}))
}

// checkNamedCancel runs turns in chat, and sends their cancels to s.
func checkNamedCancel(t *testing.T, s *server, chat *berth.Chat) {
	path := "/v1/chats/" + chat.ID + "/cancel"
	cancel := func(body string) func() { return func() { s.request(t, "POST", path, body).is(t, 200) } }
	command := func(turn string) func() {
		return func() {
			terminal{t, []string{"BERTH_URL=" + s.url}}.run("", "chats", "cancel", chat.ID, "--turn", turn).want(t, 0)
		}
	}
	for i, c := range []struct {
		key, id string
		misses  []func()
		hit     func()
	}{
		{"k1", "m1", []func(){cancel(`{"turn": 2}`), cancel(`{"turn": 1, "message_id": "other"}`)}, cancel(`{"turn": 1}`)},
		{"k2", "m2", []func(){cancel(`{"turn": 1}`), cancel(`{"idempotency_key": "k1"}`)}, cancel(`{"idempotency_key": "k2"}`)},
		{"k3", "m3", []func(){cancel(`{"message_id": "m2", "allow_unnamed": true}`)}, cancel(`{"message_id": "m3"}`)},
		{"k4", "", []func(){cancel(`{"message_id": "m3"}`)}, cancel(`{"message_id": "m3", "allow_unnamed": true}`)},
		{"k5", "", []func(){command("4")}, command("5")},
		{"k6", "", nil, cancel("")},
	} {
		for _, err := range chat.SendMessage(t.Context(), berth.Message{Text: "SLOW 5000", ID: c.id, IdempotencyKey: c.key}) {
			tb.Check(t, err)
			break
		}
		for _, miss := range c.misses {
			miss()
			tb.Equal(t, c.key+" after another's cancel", tb.Must(chat.Turn(t.Context(), i+1))(t).Status, "running")
		}
		c.hit()
		tb.Equal(t, c.key+" after its own", tb.Must(chat.Turn(t.Context(), i+1))(t).Status, string(event.Cancelled))
	}
	// A name that is blank or misspelt must not stand for any turn.
	for _, body := range []string{`{"turn": 0}`, `{"message_id": ""}`, `{"idempotency_key": ""}`, `{"trun": 1}`, `{"allow_unnamed": true}`} {
		s.request(t, "POST", path, body).is(t, 422, "invalid_request")
	}
}

func TestCtrlCEndsAWaitForASandbox(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1")
	busy, chat := s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{})
	tb.Check(t, sendError(t, busy, "SLOW 5000"))
	cmd := terminal{t, []string{"BERTH_URL=" + s.url}}.command("run", "--chat", chat.ID, "TEXT")
	tb.Check(t, cmd.Start())
	tb.Eventually(t, "the message waits", func() bool {
		return strings.Contains(s.request(t, "GET", "/metrics", "").body, "berth_sandboxes_waiting 1")
	})
	tb.Check(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	tb.Equal(t, "exit code", cmd.ProcessState.ExitCode(), 130)
	tb.Equal(t, "turns", tb.Must(s.Chat(t.Context(), chat.ID))(t).Turns, 0)
	tb.Check(t, busy.Cancel(t.Context()))
}
