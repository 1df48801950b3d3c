package native

import (
	"net/http"
	"slices"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox/handle"
)

// sharedRoutes returns those that need only a [handle.Handle].
func (s *server) sharedRoutes() []route {
	return slices.Concat(s.fileRoutes(), s.changeRoutes(), s.archiveRoutes(), s.execRoutes(), s.terminalRoutes(), s.serviceRoutes(), s.previewRoutes())
}

type handleHandler func(http.ResponseWriter, *http.Request, handle.Handle) error

// withHandle finds the chat or the plain sandbox that the path names.
func (s *server) withHandle(next handleHandler) api.Handler {
	return s.withChat(func(w http.ResponseWriter, r *http.Request, c chat.Chat) error { return next(w, r, s.Chats.Handle(c)) })
}

// handleOnOwner is withHandle for a handler that needs the sandbox's processes.
func (s *server) handleOnOwner(next handleHandler) api.Handler {
	return s.withHandle(func(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
		return h.OnOwner(r.Context(), func(h handle.Handle) error { return next(w, r, h) })
	})
}
