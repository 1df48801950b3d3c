package native

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/handle"
)

func (s *server) changeRoutes() []route {
	return []route{{
		pattern: "GET /v1/chats/{id}/changes", id: "followChanges", summary: "Follow changes to the files below /workspace, without waking the sandbox",
		handler: s.withHandle(s.followChanges), guard: s.Scoped(berth.ScopeDiffs), reply: lines{berth.Changes{}},
	}}
}

func (s *server) followChanges(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	ctx, stop := h.WhileOpen(r.Context())
	defer stop()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	api.Roam(w, r.WithContext(ctx), func(out *api.Stream) error {
		return h.Fleet.Follow(ctx, h.SandboxID, func(changes sandbox.Changes) error { return out.SendJSON(wireChanges(changes)) })
	})
	return nil
}

func wireChanges(c sandbox.Changes) berth.Changes {
	if c.Reset {
		return berth.Changes{Type: berth.ChangesReset}
	}
	line := berth.Changes{Type: berth.ChangesListed}
	for _, name := range slices.Sorted(maps.Keys(c.Exists)) {
		kind := berth.PathDeleted
		if c.Exists[name] {
			kind = berth.PathWritten
		}
		line.Changes = append(line.Changes, berth.PathChange{Path: name, Kind: kind})
	}
	return line
}
