package native

import (
	"cmp"
	"errors"
	"math"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/overlay"
	"github.com/berth/berth/internal/storage/fs/patch"
	"github.com/berth/berth/internal/storage/snapshot"
)

const diffType = "text/x-diff"

func (s *server) diffRoutes() []route {
	params := func() []*huma.Param {
		return []*huma.Param{
			turnParam("from", "By default, 0."), turnParam("to", "By default, latest."),
			param("query", "turn", "string", "In place of from and to: the turn whose own changes to show, by its number or as latest."), dirParam,
		}
	}
	return []route{
		{
			pattern: "GET /v1/chats/{id}/diff", id: "getDiff", summary: "Get a patch that git apply takes",
			handler: s.withChat(s.diff), guard: s.Scoped(berth.ScopeDiffs), reply: raw{diffType}, params: params(),
		},
		{
			pattern: "GET /v1/chats/{id}/diff/summary", id: "getDiffSummary", summary: "Get a diff's files, with counts of their lines",
			handler: s.withChat(s.diffSummary), guard: s.Scoped(berth.ScopeDiffs), reply: berth.DiffSummary{}, params: params(),
		},
	}
}

// diffEnds returns the files that a diff compares.
func (s *server) diffEnds(r *http.Request, c chat.Chat) (from, to snapshot.Files, _ error) {
	query, h := r.URL.Query(), s.Chats.Handle(c)
	if !query.Has("turn") {
		from, err1 := filesAt(r, h, "from", 0)
		to, err2 := filesAt(r, h, "to", chat.Latest)
		return from, to, cmp.Or(err1, err2)
	}
	if query.Has("from") || query.Has("to") {
		return from, to, fault.BadRequest("Give either turn, or from and to.")
	}
	turn, err := int64(chat.Latest), error(nil)
	if query.Get("turn") != "latest" {
		turn, err = api.Number("turn", query.Get("turn"), 0, 1, math.MaxInt32)
	}
	if err != nil {
		return from, to, err
	}
	from, err1 := s.Chats.FilesBefore(r.Context(), c, int(turn))
	to, err2 := h.Files(r.Context(), int(turn))
	return from, to, cmp.Or(err1, err2)
}

// changes returns the files that differ between a diff's ends.
func (s *server) changes(r *http.Request, c chat.Chat) ([]overlay.Change, error) {
	dir, err1 := dirPath(r)
	from, to, err2 := s.diffEnds(r, c)
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	before, err1 := from.Workspace()
	after, err2 := to.Workspace()
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	dirBefore, _ := before.Walk(dir)
	if dirAfter, err := after.Walk(dir); err == nil && !dirBefore.IsDir() && !dirAfter.IsDir() {
		return nil, fault.Invalid.New("not_a_directory", "%.200q is not a directory at either turn.", dir)
	}
	return patch.Changes(r.Context(), before, after, dir)
}

func (s *server) diff(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	changes, err := s.changes(r, c)
	if err != nil {
		return err
	}
	text, err := patch.Format(r.Context(), changes)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", diffType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(text)
	return nil
}

func (s *server) diffSummary(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	changes, err := s.changes(r, c)
	if err != nil {
		return err
	}
	stats, err := patch.Summarize(r.Context(), changes)
	summary := berth.DiffSummary{Files: make([]berth.FileChange, len(stats))}
	for i, stat := range stats {
		summary.Files[i] = wireChange(stat)
		summary.Additions += stat.Additions
		summary.Deletions += stat.Deletions
	}
	return api.Reply(w, summary, err)
}

func wireChange(s patch.Stat) berth.FileChange {
	status := "modified"
	switch {
	case s.OldPath != "":
		status = "renamed"
	case s.OldMode == "":
		status = "added"
	case s.Mode == "":
		status = "deleted"
	}
	return berth.FileChange{
		Path: s.Path, OldPath: s.OldPath, Status: status, OldMode: s.OldMode, Mode: s.Mode,
		Additions: s.Additions, Deletions: s.Deletions, Binary: s.Binary,
	}
}
