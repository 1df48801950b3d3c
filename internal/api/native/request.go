package native

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

// withChat finds the chat that the path names.
func (s *server) withChat(h func(http.ResponseWriter, *http.Request, chat.Chat) error) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		c, err := api.Chat(r.Context(), s.Chats, r.PathValue("id"))
		if err != nil {
			return err
		}
		return h(w, r, c)
	}
}

// onOwner is withChat for a handler that needs the chat's processes or its turn.
func (s *server) onOwner(h func(http.ResponseWriter, *http.Request, chat.Chat) error) api.Handler {
	return s.withChat(func(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
		return s.Chats.OnOwner(r.Context(), c, func(c chat.Chat) error { return h(w, r, c) })
	})
}

// readBody decodes r's body into v, a pointer to the body type of a route.
func (s *server) readBody(w http.ResponseWriter, r *http.Request, v any) error {
	return s.readBodyUpTo(w, r, api.MaxBody, v)
}

func (s *server) readBodyUpTo(w http.ResponseWriter, r *http.Request, limit int64, v any) error {
	body, err := api.ReadJSON(w, r, limit)
	if err != nil {
		return err
	}
	return s.Schemas.Decode(body, v)
}

// keyed returns the pairs of the parameters name[KEY]=VALUE.
func keyed(r *http.Request, name string) map[string]string {
	pairs := make(map[string]string)
	for param, values := range r.URL.Query() {
		if key, ok := strings.CutPrefix(param, name+"["); ok {
			pairs[strings.TrimSuffix(key, "]")] = values[0]
		}
	}
	return pairs
}

// flag parses a query parameter that is absent, true or false.
func flag(r *http.Request, name string) (bool, error) {
	text := r.URL.Query().Get(name)
	on, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, fault.BadRequest("%s must be true or false, not %.40q.", name, text)
	}
	return on, nil
}

// noContent answers 204, unless there is an error.
func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
