package native

import (
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
)

func (s *server) keyRoutes() []route {
	return []route{
		{
			pattern: "POST /v1/keys", id: "createKey", summary: "Make a key, and show it once",
			handler: s.createKey, guard: s.AdminOnly, body: berth.KeyOptions{}, status: http.StatusCreated, reply: berth.Key{},
		},
		{pattern: "GET /v1/keys", id: "listKeys", summary: "List keys", handler: s.listKeys, guard: s.AdminOnly, params: []*huma.Param{tenantParam}, reply: keyList{}},
		{pattern: "DELETE /v1/keys/{id}", id: "revokeKey", summary: "Revoke a key and its chat tokens", handler: s.revokeKey, guard: s.AdminOnly, status: http.StatusNoContent},
	}
}

func wireKey(k db.Key) berth.Key {
	return berth.Key{ID: k.ID, Tenant: k.Tenant, Name: k.Name, CreatedAt: k.CreatedAt, RevokedAt: k.RevokedAt}
}

func (s *server) createKey(w http.ResponseWriter, r *http.Request) error {
	var opts berth.KeyOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	record, secret, err := s.Accounts.CreateKey(r.Context(), strings.TrimSpace(opts.Tenant), strings.TrimSpace(opts.Name))
	if err != nil {
		return err
	}
	key := wireKey(record)
	key.Key = secret
	w.Header().Set("Cache-Control", "no-store")
	return api.WriteJSON(w, http.StatusCreated, key)
}

func (s *server) listKeys(w http.ResponseWriter, r *http.Request) error {
	keys, err := s.Accounts.Keys(r.Context(), r.URL.Query().Get("tenant"))
	return api.Reply(w, keyList{Keys: api.Each(keys, wireKey)}, err)
}

func (s *server) revokeKey(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, s.Accounts.Revoke(r.Context(), r.PathValue("id")))
}
