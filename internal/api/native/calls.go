package native

import (
	"net/http"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
)

func (s *server) listCalls(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	calls, err := s.Chats.Pending(r.Context(), c)
	if err != nil {
		return err
	}
	pending := berth.PendingCalls{Calls: []event.Event{}, LastSeq: c.LastSeq}
	for _, call := range calls {
		pending.Calls = append(pending.Calls, call.Event())
	}
	return api.WriteJSON(w, http.StatusOK, pending)
}

func (s *server) getCall(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	call, err := s.Chats.Log().Call(r.Context(), c.Key, r.PathValue("call"))
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, call.Event())
}

func (s *server) answer(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var answer event.Answer
	if err := s.readBody(w, r, &answer); err != nil {
		return err
	}
	answered, err := s.Chats.Answer(r.Context(), c, r.PathValue("call"), answer)
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, answered.Answer)
}
