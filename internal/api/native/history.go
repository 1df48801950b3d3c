package native

import (
	"cmp"
	"errors"
	"math"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/patch"
	"github.com/berth/berth/internal/snapshot"
)

const diffType = "text/x-diff"

func (s *server) historyRoutes() []route {
	return []route{
		{
			pattern: "POST /v1/chats/{id}/fork", id: "forkChat", summary: "Make a new chat as of a turn's end",
			handler: s.withChat(s.fork), body: berth.ForkOptions{}, status: http.StatusCreated, reply: berth.Chat{},
		},
		{pattern: "POST /v1/chats/{id}/rewind", id: "rewindChat", summary: "Go back to a turn's end", handler: s.onOwner(s.rewind), body: rewindOptions{}, reply: berth.Chat{}},
		{
			pattern: "GET /v1/chats/{id}/diff", id: "getDiff", summary: "Get a patch that git apply takes", handler: s.withChat(s.diff), reply: raw{diffType},
			params: []*huma.Param{turnParam("from", "By default, 0."), turnParam("to", "By default, latest."), dirParam},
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
	var opts rewindOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	if err := s.Chats.Rewind(r.Context(), c, opts.Turn); err != nil {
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

func (s *server) diff(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	dir, err1 := dirPath(r)
	from, err2 := s.filesAt(r, c, "from", 0)
	to, err3 := s.filesAt(r, c, "to", chat.Latest)
	if err := cmp.Or(err1, err2, err3); err != nil {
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
