package native

import (
	"cmp"
	"net/http"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
)

const defaultPreviewLifetime = time.Hour

func (s *server) previewRoutes() []route {
	return []route{
		{pattern: "GET /v1/chats/{id}/ports", id: "listPorts", summary: "List the ports that the sandbox's programs listen on", handler: s.withChat(s.listPorts), guard: s.Scoped(berth.ScopePreview), reply: portList{}},
		{
			pattern: "POST /v1/chats/{id}/previews", id: "createPreview", summary: "Make a link that opens a port in a browser",
			handler: s.withChat(s.createPreview), guard: s.Scoped(berth.ScopePreview), body: berth.PreviewOptions{}, status: http.StatusCreated, reply: berth.Preview{},
		},
	}
}

func (s *server) listPorts(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	ports, err := s.Chats.Ports(r.Context(), c)
	return api.Reply(w, portList{Ports: api.Each(ports, func(port uint16) int { return int(port) })}, err)
}

func (s *server) createPreview(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var opts berth.PreviewOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	expires := db.Now().Add(cmp.Or(time.Duration(opts.TTLSeconds)*time.Second, defaultPreviewLifetime))
	url, err := s.PreviewURL(r, api.Preview{Issuer: api.CallerOf(r.Context()).Issuer, ChatID: c.ID, ChatKey: c.Key, Port: uint16(opts.Port), Expires: expires})
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	return api.WriteJSON(w, http.StatusCreated, berth.Preview{URL: url, ExpiresAt: expires})
}
