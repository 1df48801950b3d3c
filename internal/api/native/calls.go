package native

import (
	"net/http"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

const maxCallName = 200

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
		{
			pattern: "POST /v1/chats/{id}/claims", id: "claimCalls", summary: "Claim the running turn's calls of some names, for as long as the reply is open",
			handler: s.onOwner(s.claim), guard: s.KeyOrChatToken, body: berth.ClaimOptions{}, reply: lines{berth.Claim{}},
		},
		{
			pattern: "PUT /v1/chats/{id}/page-tools", id: "setPageTools", summary: "Replace the client tools that come from the user's page",
			handler: s.onOwner(s.setPageTools), guard: s.KeyOrChatToken, body: berth.PageTools{}, status: http.StatusNoContent,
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

func (s *server) claim(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var opts berth.ClaimOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	if slices.ContainsFunc(opts.Names, func(name string) bool { return len(name) > maxCallName }) {
		return fault.BadRequest("A name has at most %d bytes.", maxCallName)
	}
	claim, err := s.Chats.Claim(r.Context(), c, opts.ClientID, opts.MessageID, opts.Names)
	if err != nil {
		return err
	}
	out := api.OpenStream(w, r, api.NDJSON)
	defer out.Close()
	if out.SendJSON(berth.Claim{Names: claim.Names}) == nil {
		<-claim.Done()
	}
	return nil
}

func (s *server) setPageTools(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var page berth.PageTools
	if err := s.readBody(w, r, &page); err != nil {
		return err
	}
	return noContent(w, s.Chats.SetPageTools(r.Context(), c, api.ClientTools(page.Tools)))
}

func (s *server) answer(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var answer event.Answer
	if err := s.readBody(w, r, &answer); err != nil {
		return err
	}
	answered, err := s.Chats.Answer(r.Context(), c, r.PathValue("call"), answer)
	return api.Reply(w, answered.Answer, err)
}
