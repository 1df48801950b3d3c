package native

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
)

const defaultTokenLifetime = 15 * time.Minute

func (s *server) tokenRoutes() []route {
	return []route{
		{
			pattern: "POST /v1/chats/{id}/tokens", id: "createToken", summary: "Make a token that opens this chat alone, for a browser",
			handler: s.withChat(s.createToken), body: berth.TokenOptions{}, status: http.StatusCreated, reply: berth.Token{},
		},
	}
}

func (s *server) createToken(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var opts berth.TokenOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	caller := api.Caller{Issuer: api.CallerOf(r.Context()).Issuer, ChatKey: c.Key, Expires: db.Now().Add(cmp.Or(time.Duration(opts.TTLSeconds)*time.Second, defaultTokenLifetime))}
	caller.Scopes = slices.Compact(slices.Sorted(slices.Values(opts.Scopes)))
	w.Header().Set("Cache-Control", "no-store")
	return api.WriteJSON(w, http.StatusCreated, berth.Token{Token: s.ChatToken(caller), ExpiresAt: caller.Expires})
}
