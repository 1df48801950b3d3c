// Package aisdk speaks the UI message stream of Vercel's AI SDK, so that
// useChat needs no backend of its own. A turn is one assistant message, and a
// call ends the response until the page has sent that message back with its answer.
package aisdk

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

// Config has the services that the dialect uses.
type Config struct {
	api.Links
	Relay   api.Relay
	Schemas api.Schemas
	Chats   *chat.Service
}

type server struct{ Config }

// Register adds the dialect to mux. refuse writes its errors, which are the native API's.
func Register(mux *api.Mux, cfg Config, refuse func(http.ResponseWriter, *fault.Error)) {
	s := &server{cfg}
	for pattern, h := range map[string]api.Handler{
		"POST /v1/ai/chat":              api.WithParams(s.post),
		"GET /v1/ai/chat/{id}/stream":   api.WithParams(s.resume),
		"GET /v1/ai/chat/{id}/messages": api.WithParams(s.history, "limit", "cursor"),
	} {
		mux.Handle(pattern, s.KeyOrChatToken(h), refuse)
	}
}

// resume replays the running turn; or with Last-Event-ID, goes on after that event.
func (s *server) resume(w http.ResponseWriter, r *http.Request) error {
	c, err := api.Chat(r.Context(), s.Chats, r.PathValue("id"))
	switch {
	case fault.NotFound.Is(err) && r.Header.Get("Last-Event-ID") == "": // useChat asks before a chat's first message too.
		w.WriteHeader(http.StatusNoContent)
		return nil
	case err != nil:
		return err
	case c.Running: // Only the owning node knows which calls are pending.
		return s.Chats.OnOwner(r.Context(), c, func(c chat.Chat) error { return s.replay(w, r, c) })
	}
	return s.replay(w, r, c)
}

func (s *server) replay(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	s.Chats.Warm(c)
	cursor := r.Header.Get("Last-Event-ID")
	if cursor == "" && !c.Running {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	after, err := strconv.ParseInt(cmp.Or(cursor, "0"), 10, 64)
	if err != nil || after < 0 || after > c.LastSeq {
		return fault.BadRequest("Last-Event-ID must be the id of one of the chat's frames, not %.40q.", cursor)
	}
	for number := c.Tip(); number > 0; {
		turn, err := s.Chats.Turn(r.Context(), c, number)
		if err != nil {
			return err
		}
		if cursor != "" && turn.FirstSeq > after+1 {
			number = turn.Parent
			continue
		}
		started, err := s.Chats.Log().Started(r.Context(), turn)
		if err != nil {
			return err
		}
		if started.Compact { // It is no message.
			break
		}
		s.stream(w, r, newWait(w, r), c, view{Position: chat.Position{Turn: turn, After: after}})
		return nil
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
