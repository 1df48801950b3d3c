package native

import (
	"errors"
	"net/http"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/build/image"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

func (s *server) buildRoutes() []route {
	return []route{
		{pattern: "POST /v1/builds", id: "createBuild", summary: "Build a snapshot, and stream the log", handler: s.build, body: berth.Build{}, reply: lines{berth.BuildEvent{}}},
		{pattern: "POST /v1/builds/{id}/cancel", id: "cancelBuild", summary: "Stop a running build", handler: s.cancelBuild, status: http.StatusNoContent},
	}
}

func (s *server) build(w http.ResponseWriter, r *http.Request) error {
	var wire berth.Build
	if err := s.readBodyUpTo(w, r, api.MaxBuildBody, &wire); err != nil {
		return err
	}
	if err := s.Chats.CLIs().Check(string(wire.CLI)); err != nil {
		return err
	}
	if image.IsReference(strings.TrimSpace(wire.Base)) && !api.CallerOf(r.Context()).IsAdmin() { // The host itself fetches or opens an image.
		return fault.Forbidden.New("admin_only", "Only the server's admin key can build on an image. Give a snapshot as the base.")
	}
	if err := s.Ownership.Place(r.Context()); err != nil {
		return err
	}
	return s.streamBuild(w, r, func(log func(build.Entry)) (build.Result, error) {
		return s.Builder.Build(r.Context(), api.BuildRequest(wire), log)
	})
}

func (s *server) streamBuild(w http.ResponseWriter, r *http.Request, run func(log func(build.Entry)) (build.Result, error)) error {
	var out *api.Stream // opened by the first entry, so that a refusal has its status
	result, err := run(func(entry build.Entry) {
		if entry.ID != "" {
			out, entry.ID = api.OpenStream(w, r, api.NDJSON), s.Ownership.TagID(entry.ID)
		}
		_ = out.SendJSON(logLine(entry)) // If the client has gone, the request's context ends the build.
	})
	if out == nil {
		return err
	}
	defer out.Close()
	last := berth.BuildEvent{Type: "build.finished", Status: event.Completed, SnapshotID: result.Snapshot.ID, Cached: &result.Cached}
	if err != nil {
		last.Status, last.Error = event.Failed, failure(r, err)
	}
	if errors.Is(err, build.ErrCancelled) {
		last.Status = event.Cancelled
	}
	_ = out.SendJSON(last)
	return nil
}

func logLine(e build.Entry) berth.BuildEvent {
	switch {
	case e.ID != "":
		return berth.BuildEvent{Type: "build.started", ID: e.ID}
	case e.Name != "":
		return berth.BuildEvent{Type: "step.started", Step: e.Step, Name: e.Name, Cached: &e.Cached}
	case e.Notice != "":
		return berth.BuildEvent{Type: "notice", Step: e.Step, Text: e.Notice}
	}
	return berth.BuildEvent{Type: "step.output", Step: e.Step, Text: e.Output}
}

func (s *server) cancelBuild(w http.ResponseWriter, r *http.Request) error {
	id, err := s.Ownership.UntagID(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return noContent(w, s.Builder.Cancel(r.Context(), id))
}
