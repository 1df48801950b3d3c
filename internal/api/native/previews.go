package native

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/handle"
	"github.com/berth/berth/internal/storage/db"
)

const (
	defaultPreviewLifetime = time.Hour
	maxTokensPreview       = 24 * time.Hour // as long as a chat token itself can last
)

type previewList struct {
	Previews []berth.Preview `json:"previews"`
}

func (s *server) previewRoutes() []route {
	routes := []route{
		{pattern: "GET /v1/chats/{id}/ports", id: "listPorts", summary: "List the ports that the sandbox's programs listen on", handler: s.withHandle(s.listPorts), reply: portList{}},
		{
			pattern: "POST /v1/chats/{id}/previews", id: "createPreview", summary: "Make a link that opens a port or a folder in a browser",
			handler: s.withHandle(s.createPreview), body: berth.PreviewOptions{}, status: http.StatusCreated, reply: berth.Preview{},
		},
		{pattern: "GET /v1/chats/{id}/previews", id: "listPreviews", summary: "List the previews that have not expired", handler: s.withHandle(s.listPreviews), reply: previewList{}},
		{pattern: "DELETE /v1/chats/{id}/previews/{preview}", id: "revokePreview", summary: "End a preview", handler: s.withHandle(s.revokePreview), status: http.StatusNoContent},
	}
	for i := range routes {
		routes[i].guard = s.Scoped(berth.ScopePreview)
	}
	return routes
}

func (s *server) listPorts(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	ports, err := h.Ports(r.Context())
	return api.Reply(w, portList{Ports: api.Each(ports, func(port uint16) int { return int(port) })}, err)
}

func (s *server) createPreview(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	var opts berth.PreviewOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	p, err := newPreview(api.CallerOf(r.Context()), h, opts)
	if err != nil {
		return err
	}
	if p.Port == 0 {
		dir, err := h.Folder(r.Context(), *cmp.Or(p.Turn, new(handle.Latest)), p.Dir)
		if err == nil && !dir.IsDir() {
			err = fault.Invalid.New("not_a_directory", "%.200q is not a directory in the saved files.", opts.Dir)
		}
		if err != nil {
			return err
		}
	}
	wire, err := s.wirePreview(r, p)
	if err != nil {
		return err
	}
	settings, _ := json.Marshal(p) // It is plain data.
	if err := h.AddPreview(r.Context(), db.Preview{ID: p.ID, Settings: settings, Expires: p.Expires}); err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	return api.WriteJSON(w, http.StatusCreated, wire)
}

// embedOrigin matches what a Content-Security-Policy takes for exactly one origin.
var embedOrigin = regexp.MustCompile(`^https?://[a-z0-9.-]{1,253}(:\d{1,5})?$`)

func newPreview(by api.Caller, h handle.Handle, opts berth.PreviewOptions) (p api.Preview, err error) {
	lifetime := cmp.Or(time.Duration(opts.TTLSeconds)*time.Second, defaultPreviewLifetime)
	p = api.Preview{Turn: opts.Turn, Path: opts.Path, ReportErrors: opts.ReportErrors, ByToken: by.ChatKey != "", PreviewGrant: api.PreviewGrant{
		Issuer: by.Issuer, ID: ident.New("preview"), ChatID: h.ChatID, ChatKey: h.ChatKey, Port: uint16(opts.Port), Expires: db.Now().Add(lifetime),
	}}
	if !h.IsChat() {
		p.SandboxID = h.SandboxID
	}
	for _, text := range opts.EmbedOrigins {
		origin := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/")
		if !embedOrigin.MatchString(origin) {
			return p, fault.BadRequest(`embed_origins: %.80q is not an origin such as "https://app.example.com".`, text)
		}
		p.EmbedOrigins = append(p.EmbedOrigins, origin)
	}
	if opts.Dir != "" {
		var inside bool
		if p.Dir, inside = strings.CutPrefix(cmp.Or(workspace.Below(opts.Dir), workspace.Dir+"/."), workspace.Dir+"/"); !inside {
			return p, fault.BadRequest("dir must be in %s.", workspace.Dir)
		}
		p.Folder = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, *cmp.Or(p.Turn, new(handle.Latest)), " ", p.Dir)))
	}
	switch {
	case (opts.Port == 0) == (opts.Dir == "") || opts.Port != 0 && opts.Turn != nil:
		return p, fault.BadRequest("Give either port, or dir and perhaps turn.")
	case opts.ReportErrors && len(p.EmbedOrigins) == 0:
		return p, fault.BadRequest("report_errors is for a preview in a frame, and needs embed_origins.")
	case p.ByToken && lifetime > maxTokensPreview:
		return p, fault.BadRequest("A preview that a chat token makes lasts a day at most.")
	}
	return p, api.CheckPreviewPath(cmp.Or(p.Path, "/"))
}

func (s *server) wirePreview(r *http.Request, p api.Preview) (berth.Preview, error) {
	url, err := s.PreviewURL(r, p)
	return berth.Preview{
		ID: p.ID, URL: url, ExpiresAt: p.Expires, Port: int(p.Port), Dir: p.Dir, Turn: p.Turn, EmbedOrigins: p.EmbedOrigins, ReportErrors: p.ReportErrors,
	}, err
}

// previews returns those that the caller may list and revoke. For a chat token, they are the ones that tokens have made.
func (s *server) previews(r *http.Request, h handle.Handle) (list []api.Preview, _ error) {
	records, err := h.Previews(r.Context())
	for _, record := range records {
		var p api.Preview
		if err := json.Unmarshal(record.Settings, &p); err != nil {
			return nil, err
		}
		if p.ByToken || api.CallerOf(r.Context()).ChatKey == "" {
			list = append(list, p)
		}
	}
	return list, err
}

func (s *server) listPreviews(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	previews, err := s.previews(r, h)
	list := previewList{make([]berth.Preview, len(previews))}
	for i := 0; i < len(previews) && err == nil; i++ {
		list.Previews[i], err = s.wirePreview(r, previews[i])
		if api.CallerOf(r.Context()).Issuer != previews[i].Issuer { // The caller would get a link that outlasts its own key.
			list.Previews[i].URL = ""
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	return api.Reply(w, list, err)
}

func (s *server) revokePreview(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	id := r.PathValue("preview")
	previews, err := s.previews(r, h)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(previews, func(p api.Preview) bool { return p.ID == id }) {
		return db.NoPreview(id)
	}
	return noContent(w, h.DeletePreview(r.Context(), id))
}
