package native

import (
	"cmp"
	"errors"
	"math"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/patch"
	"github.com/berth/berth/internal/storage/snapshot"
)

const diffType = "text/x-diff"

func (s *server) historyRoutes() []route {
	return []route{
		{
			pattern: "POST /v1/chats/{id}/fork", id: "forkChat", summary: "Make a new chat as of a turn's end",
			handler: s.withChat(s.fork), body: berth.ForkOptions{}, status: http.StatusCreated, reply: berth.Chat{},
		},
		{pattern: "POST /v1/chats/{id}/rewind", id: "rewindChat", summary: "Go back to a turn's end, or its start", handler: s.onOwner(s.rewind), body: berth.RewindOptions{}, reply: berth.Chat{}},
		{
			pattern: "GET /v1/chats/{id}/diff", id: "getDiff", summary: "Get a patch that git apply takes", handler: s.withChat(s.diff), reply: raw{diffType},
			params: []*huma.Param{
				turnParam("from", "By default, 0."), turnParam("to", "By default, latest."),
				turnParam("turn", "In place of from and to: this turn's own changes."), dirParam,
			},
		},
	}
}

func (s *server) fork(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var opts berth.ForkOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	fork, err := s.Chats.Fork(r.Context(), c, *cmp.Or(opts.Turn, new(chat.Latest)), opts.ID)
	if err != nil {
		return err
	}
	return s.created(w, fork)
}

func (s *server) rewind(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var opts berth.RewindOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	if (opts.Turn == nil) == (opts.BeforeTurn == nil) {
		return fault.BadRequest("Give either turn or before_turn.")
	}
	to := chat.Rewind{Turn: *cmp.Or(opts.Turn, opts.BeforeTurn), Before: opts.BeforeTurn != nil, DiscardUnsaved: opts.DiscardUnsaved}
	if err := s.Chats.Rewind(r.Context(), c, to); err != nil {
		return err
	}
	return s.withChat(s.getChat)(w, r)
}

// filesAt returns a chat's files as of the turn that a query parameter names.
func (s *server) filesAt(r *http.Request, c chat.Chat, name string, fallback int) (snapshot.Files, error) {
	text := r.URL.Query().Get(name)
	if text == "latest" {
		text, fallback = "", chat.Latest
	}
	turn, err := number(name, text, int64(fallback), 0, math.MaxInt32)
	if err != nil {
		return snapshot.Files{}, err
	}
	return s.Chats.Files(r.Context(), c, int(turn))
}

// diffEnds returns the files that a diff compares.
func (s *server) diffEnds(r *http.Request, c chat.Chat) (from, to snapshot.Files, _ error) {
	query := r.URL.Query()
	if !query.Has("turn") {
		from, err1 := s.filesAt(r, c, "from", 0)
		to, err2 := s.filesAt(r, c, "to", chat.Latest)
		return from, to, cmp.Or(err1, err2)
	}
	if query.Has("from") || query.Has("to") {
		return from, to, fault.BadRequest("Give either turn, or from and to.")
	}
	turn, err := int64(chat.Latest), error(nil)
	if query.Get("turn") != "latest" {
		turn, err = number("turn", query.Get("turn"), 0, 1, math.MaxInt32)
	}
	if err != nil {
		return from, to, err
	}
	from, err1 := s.Chats.FilesBefore(r.Context(), c, int(turn))
	to, err2 := s.Chats.Files(r.Context(), c, int(turn))
	return from, to, cmp.Or(err1, err2)
}

func (s *server) diff(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	dir, err1 := dirPath(r)
	from, to, err2 := s.diffEnds(r, c)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	before, err1 := from.Workspace()
	after, err2 := to.Workspace()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	dirBefore, _ := before.Walk(dir)
	if dirAfter, err := after.Walk(dir); err == nil && !dirBefore.IsDir() && !dirAfter.IsDir() {
		return fault.Invalid.New("not_a_directory", "%.200q is not a directory at either turn.", dir)
	}
	text, err := patch.Diff(r.Context(), before, after, dir)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", diffType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(text)
	return nil
}
