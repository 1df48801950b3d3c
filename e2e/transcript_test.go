package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// checkPages checks the ids of a chat's messages in both dialects, and that pages of each size add up to them.
func (s *server) checkPages(t *testing.T, chat *berth.Chat, native, ui string) {
	t.Helper()
	read := func(path string) (page struct {
		Messages []struct{ ID string }
		Next     string
	},
	) {
		r := s.request(t, "GET", path, "")
		tb.Equal(t, r.body, r.status, 200)
		tb.Check(t, json.Unmarshal([]byte(r.body), &page))
		return page
	}
	for path, want := range map[string]string{"/v1/chats/" + chat.ID + "/history": native, "/v1/ai/chat/" + chat.ID + "/messages": ui} {
		for _, limit := range []int{1, 2, 3, 500} {
			var ids []string
			for cursor, more := "", true; more; more = cursor != "" {
				page := read(fmt.Sprintf("%s?limit=%d&cursor=%s", path, limit, cursor))
				if cursor = page.Next; len(page.Messages) > limit || cursor != "" && len(page.Messages) < limit {
					t.Fatalf("%s: a page of %d has %d messages", path, limit, len(page.Messages))
				}
				for _, m := range slices.Backward(page.Messages) {
					ids = slices.Insert(ids, 0, m.ID)
				}
			}
			tb.Equal(t, fmt.Sprint(path, " in pages of ", limit), strings.Join(ids, " "), want)
		}
		tb.Equal(t, path, len(read(path).Messages), len(strings.Fields(want)))
	}
}

func TestHistoryInPages(t *testing.T) {
	t.Parallel()
	s, ctx := sharedServer(t), t.Context()
	chat := s.chat(t, berth.ChatOptions{})
	s.checkPages(t, chat, "", "")
	send := func(m berth.Message) { turnOf(t, chat, tb.Must(chat.Post(ctx, berth.Post{Message: m}))(t)) }
	send(berth.Message{ID: "a", Text: "TEXT", History: []event.EarlierMessage{{Role: "user", Text: "Hi"}, {ID: "old", Role: "assistant", Text: "Hello"}}})
	send(berth.Message{ID: "undone", Text: "TEXT"})
	before := tb.Must(chat.History(ctx, berth.HistoryOptions{Limit: 1}))(t)
	tb.Check(t, chat.Rewind(ctx, 1))
	s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message": "ERR401", "message_id": "b"}`)
	s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message": "FAST 3", "message_id": "b"}`)
	const past = "earlier_1 old a turn_1 b turn_4"
	s.checkPages(t, chat, past, past)
	tb.Equal(t, "an older cursor", tb.Must(chat.History(ctx, berth.HistoryOptions{Limit: 1, Cursor: before.Next}))(t).Messages[0].ID, "undone")

	running := busy(t, chat, "c")
	s.checkPages(t, chat, past+" c turn_5", past+" c")
	page := tb.Must(chat.History(ctx, berth.HistoryOptions{Limit: 3}))(t)
	whole, begun := page.Messages[0], page.Messages[2]
	tb.Equal(t, "an answer", []any{whole.Role, whole.Turn, whole.Status, strings.TrimSpace(whole.Text), len(whole.Events)}, []any{"assistant", 4, "completed", "w0 w1 w2", 2})
	tb.Equal(t, "a running one", []any{begun.Status, begun.Events[len(begun.Events)-1].Seq}, []any{"running", page.LastSeq})
	postText(t, chat, event.Steer, "d", "TEXT")
	letGo(t, chat)
	turnOf(t, chat, running)
	s.checkPages(t, chat, past+" c turn_5 d turn_5_1", past+" c turn_5 d turn_5_1")
	const forked = "earlier_1 old a turn_1 undone turn_2"
	s.checkPages(t, tb.Must(chat.Fork(ctx, berth.ForkOptions{Turn: new(2)}))(t), forked, forked)

	for _, query := range []string{"limit=0", "limit=501", "cursor=x", "cursor=6-0", "cursor=1--1", "cursor=1-1x"} {
		for _, path := range []string{"/v1/chats/" + chat.ID + "/history?", "/v1/ai/chat/" + chat.ID + "/messages?"} {
			tb.Equal(t, path+query, s.request(t, "GET", path+query, "").status, 422)
		}
	}
	terminal{t, []string{"BERTH_URL=" + s.url}}.run("", "chats", "history", chat.ID, "--limit", "2").want(t, 0, "--cursor 5-2")
}
