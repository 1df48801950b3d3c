package native

import (
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox/handle"
)

// sharedRoutes returns those that chats and plain sandboxes both have. Each is written once, for chats.
func (s *server) sharedRoutes() []route {
	routes := slices.Concat(s.fileRoutes(), s.changeRoutes(), s.archiveRoutes(), s.execRoutes(), s.terminalRoutes(), s.serviceRoutes(), s.previewRoutes())
	return append(routes, api.Each(routes, forSandbox)...)
}

// forSandbox returns a chat's route as a plain sandbox has it. The id listFiles becomes listSandboxFiles.
func forSandbox(r route) route {
	noun := strings.IndexFunc(r.id, unicode.IsUpper)
	r.pattern, r.id = strings.Replace(r.pattern, "/v1/chats/", "/v1/sandboxes/", 1), r.id[:noun]+"Sandbox"+r.id[noun:]
	r.params = api.Each(r.params, func(p *huma.Param) *huma.Param {
		if p.Name == "turn" {
			return param("query", "turn", "string", "Only now, since a plain sandbox has no turns. With it, nothing resumes the sandbox.")
		}
		return p
	})
	return r
}

type handleHandler func(http.ResponseWriter, *http.Request, handle.Handle) error

// withHandle finds the chat or the plain sandbox that the path names.
func (s *server) withHandle(next handleHandler) api.Handler {
	ofChat := s.withChat(func(w http.ResponseWriter, r *http.Request, c chat.Chat) error { return next(w, r, s.Chats.Handle(c)) })
	return func(w http.ResponseWriter, r *http.Request) error {
		if strings.HasPrefix(r.URL.Path, "/v1/chats/") {
			return ofChat(w, r)
		}
		if api.CallerOf(r.Context()).ChatKey != "" {
			return api.ErrNotForTokens
		}
		h, err := s.Sandboxes.Handle(r.Context(), r.PathValue("id"))
		if err != nil {
			return err
		}
		return h.Explain(r.Context(), next(w, r, h))
	}
}

// handleOnOwner is withHandle for a handler that needs the sandbox's processes.
func (s *server) handleOnOwner(next handleHandler) api.Handler {
	return s.withHandle(func(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
		return h.OnOwner(r.Context(), func(h handle.Handle) error { return next(w, r, h) })
	})
}
