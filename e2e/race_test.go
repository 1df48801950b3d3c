package e2e

import (
	"slices"
	"sync"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// atOnce makes the same request several times, side by side.
func atOnce(request func() reply) []reply {
	replies := make([]reply, 6)
	var clients sync.WaitGroup
	for i := range replies {
		clients.Go(func() { replies[i] = request() })
	}
	clients.Wait()
	return replies
}

func statuses(replies []reply) (sorted []int) {
	for _, r := range replies {
		sorted = append(sorted, r.status)
	}
	slices.Sort(sorted)
	return sorted
}

func TestFirstRequestsThatRaceShareAChat(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	for name, post := range map[string]func(id string) reply{
		"useChat": func(id string) reply { return s.useChat(t, &berth.Chat{ID: id}, unique(), "TEXT", nil) },
		"Giselle's chats": func(id string) reply {
			return s.request(t, "POST", "/agent-api/run", marshal(object{"type": "agent.run", "chat_id": id, "message": "TEXT", "agent_type": "codex", "snapshot_id": "default"}))
		},
		"Giselle's sessions": func(id string) reply {
			return s.request(t, "POST", chatAPI, `{"message": "TEXT"}`, "X-Giselle-Session-Id", id)
		},
	} {
		id, turns := unique(), 0
		for _, r := range atOnce(func() reply { return post(id) }) {
			if r.status == 200 {
				turns++
			} else {
				r.is(t, 409, "has a turn running")
			}
		}
		chat := tb.Must(s.Chat(t.Context(), id))(t)
		tb.Equal(t, name, []int{chat.Turns, min(turns, 1)}, []int{turns, 1})
		tb.Check(t, chat.Delete(t.Context()))
	}
}

func TestStopsAndDeletesThatRace(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	for range 3 {
		box := vercel + "/" + s.request(t, "POST", vercel, "{}").lines(t)[0]["sandbox"].(object)["id"].(string)
		tb.Equal(t, "stops", statuses(atOnce(func() reply { return s.request(t, "POST", box+"/stop", "") })), slices.Repeat([]int{200}, 6))
		chat := s.chat(t, berth.ChatOptions{})
		shell(t, chat, "true")
		got := statuses(atOnce(func() reply { return s.request(t, "DELETE", "/v1/chats/"+chat.ID, "") }))
		tb.Equal(t, "deletes", got, append([]int{204}, slices.Repeat([]int{404}, 5)...))
	}
}

func TestARegenerateThatIsPostedTwiceRunsOnce(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	first := s.open(t, "POST", "/v1/ai/chat", marshal(object{"id": chat.ID, "messages": []object{
		{"id": "m", "role": "user", "parts": []object{{"type": "text", "text": "SLOW 5000"}}},
	}}))
	defer first.Body.Close()
	got := statuses(atOnce(func() reply { return s.useChat(t, chat, "m", "SLOW 10", regenerate) }))
	tb.Equal(t, "replies", got, slices.Repeat([]int{200}, 6))
}
