package native

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/build/image"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

func (s *server) buildRoutes() []route {
	return []route{
		{pattern: "POST /v1/builds", id: "createBuild", summary: "Build a snapshot, and stream the log", handler: s.build, body: berth.Build{}, reply: lines{berth.BuildEvent{}}},
		{
			pattern: "GET /v1/builds", id: "listBuilds", summary: "List builds, newest first", handler: s.listBuilds, reply: berth.BuildPage{},
			params: []*huma.Param{
				param("query", "agent", "string", "Only those of this named agent."),
				param("query", "status", "string", "running, completed, failed or cancelled."), pageLimit, pageCursor,
			},
		},
		{pattern: "GET /v1/builds/{id}", id: "getBuild", summary: "Get a build", handler: s.getBuild, reply: berth.BuildInfo{}},
		{
			pattern: "GET /v1/builds/{id}/log", id: "getBuildLog", summary: "Stream a build's stored log", handler: s.buildLog, reply: lines{berth.BuildEvent{}},
			params: []*huma.Param{
				param("query", "after", "integer", "The last seq that the client has."), param("query", "follow", "boolean", "Go on until the build has ended."),
			},
		},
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

// streamBuild answers with the log of the build that run makes or reads. If that stops before the build's end, so does the stream.
func (s *server) streamBuild(w http.ResponseWriter, r *http.Request, run func(log func(build.Entry)) (build.Result, error)) error {
	var out *api.Stream // opened by the first entry, so that a refusal has its status
	_, err := run(func(entry build.Entry) {
		if out == nil {
			out = api.OpenStream(w, r, api.NDJSON)
		}
		_ = out.SendJSON(logLine(entry)) // If the client has gone, the request's context ends.
	})
	if out == nil {
		return err
	}
	out.Close()
	return nil
}

func logLine(e build.Entry) berth.BuildEvent {
	line := berth.BuildEvent{Type: "step.output", Seq: e.Line.Seq, Step: e.Line.Step, Text: e.Line.Text}
	switch kind := e.Line.Kind; {
	case e.ID != "":
		line.Type, line.ID = "build.started", e.ID
	case e.End != nil:
		end := wireBuild(*e.End)
		line.Type, line.Status, line.SnapshotID, line.Cached, line.Error = "build.finished", event.Status(end.Status), end.SnapshotID, &end.Cached, end.Error
	case kind == db.StepLine || kind == db.CachedLine:
		line.Type, line.Name, line.Text, line.Cached = "step.started", e.Line.Text, "", new(kind == db.CachedLine)
	case kind == db.NoticeLine:
		line.Type = "notice"
	}
	return line
}

func wireBuild(b db.Build) berth.BuildInfo {
	info := berth.BuildInfo{
		ID: b.ID, Agent: b.Agent, AgentVersion: b.Version, Status: berth.BuildStatus(b.Status), SnapshotID: b.SnapshotID, Cached: b.Cached,
		CreatedAt: b.CreatedAt, FinishedAt: b.FinishedAt,
	}
	if b.ErrorCode != "" {
		info.Error = &event.Failure{Code: b.ErrorCode, Message: b.ErrorMessage}
	}
	return info
}

func (s *server) listBuilds(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	limit, err := api.Number("limit", query.Get("limit"), 50, 1, 500)
	if err != nil {
		return err
	}
	status := db.BuildStatus(query.Get("status"))
	if !slices.Contains([]db.BuildStatus{"", db.BuildRunning, db.BuildCompleted, db.BuildFailed, db.BuildCancelled}, status) {
		return fault.BadRequest("status must be running, completed, failed or cancelled, not %.40q.", status)
	}
	builds, err := s.Builder.List(r.Context(), db.BuildFilter{Agent: query.Get("agent"), Status: status, Before: query.Get("cursor"), Limit: int(limit) + 1})
	var page berth.BuildPage
	if len(builds) > int(limit) {
		builds = builds[:limit]
		page.Next = builds[limit-1].Position
	}
	page.Builds = api.Each(builds, wireBuild)
	return api.Reply(w, page, err)
}

func (s *server) getBuild(w http.ResponseWriter, r *http.Request) error {
	record, err := s.Builder.Get(r.Context(), r.PathValue("id"))
	return api.Reply(w, wireBuild(record), err)
}

func (s *server) buildLog(w http.ResponseWriter, r *http.Request) error {
	after, err1 := api.Number("after", r.URL.Query().Get("after"), 0, 0, math.MaxInt64)
	follow, err2 := flag(r, "follow")
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	read := s.Builder.Read
	if follow {
		read = s.Builder.Follow
	}
	return s.streamBuild(w, r, func(log func(build.Entry)) (build.Result, error) {
		_, err := read(r.Context(), r.PathValue("id"), after, log)
		return build.Result{}, err
	})
}

func (s *server) cancelBuild(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, s.Builder.Cancel(r.Context(), r.PathValue("id")))
}
