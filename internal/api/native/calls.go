package native

import (
	"net/http"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/api"
)

func (s *server) callRoutes() []route {
	return []route{
		{
			pattern: "GET /v1/chats/{id}/calls", id: "listCalls", summary: "List the calls that wait for an answer",
			handler: s.withChat(s.listCalls), guard: s.KeyOrChatToken, reply: berth.PendingCalls{},
		},
		{
			pattern: "GET /v1/chats/{id}/calls/{call}", id: "getCall", summary: "Get a call's call.requested event",
			handler: s.withChat(s.getCall), guard: s.KeyOrChatToken, reply: event.Event{},
		},
		{
			pattern: "POST /v1/chats/{id}/calls/{call}", id: "answerCall", summary: "Answer a call. The reply is the answer that holds, which is the first",
			handler: s.onOwner(s.answer), guard: s.KeyOrChatToken, body: event.Answer{}, reply: event.Answer{},
		},
	}
}

func (s *server) listCalls(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	calls, err := s.Chats.Pending(r.Context(), c)
	return api.Reply(w, berth.PendingCalls{Calls: api.Each(calls, eventlog.Call.Event), LastSeq: c.LastSeq}, err)
}

func (s *server) getCall(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	call, err := s.Chats.Log().Call(r.Context(), c.Key, r.PathValue("call"))
	return api.Reply(w, call.Event(), err)
}

func (s *server) answer(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var answer event.Answer
	if err := s.readBody(w, r, &answer); err != nil {
		return err
	}
	answered, err := s.Chats.Answer(r.Context(), c, r.PathValue("call"), answer)
	return api.Reply(w, answered.Answer, err)
}
