package native

import (
	"cmp"
	"math"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/handle"
	"github.com/berth/berth/internal/storage/snapshot"
)

func (s *server) historyRoutes() []route {
	return []route{
		{
			pattern: "GET /v1/chats/{id}/history", id: "getHistory", summary: "Get a page of the conversation as whole messages, from its end backwards",
			handler: s.withChat(s.history), guard: s.KeyOrChatToken, reply: berth.HistoryPage{}, params: []*huma.Param{pageLimit, pageCursor},
		},
		{
			pattern: "POST /v1/chats/{id}/fork", id: "forkChat", summary: "Make a new chat as of a turn's end",
			handler: s.withChat(s.fork), body: berth.ForkOptions{}, status: http.StatusCreated, reply: berth.Chat{},
		},
		{
			pattern: "POST /v1/chats/{id}/rewind", id: "rewindChat", summary: "Go back to a turn's end, or its start. A chat token gets only the chat's id",
			handler: s.onOwner(s.rewind), guard: s.Scoped(berth.ScopeRewind), body: berth.RewindOptions{}, reply: berth.Chat{},
		},
	}
}

func (s *server) fork(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var opts berth.ForkOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	fork, err := s.Chats.Fork(r.Context(), c, chat.ForkOptions{
		Turn: *cmp.Or(opts.Turn, new(chat.Latest)), ID: opts.ID, Provider: strings.TrimSpace(opts.Provider), User: opts.User, AgentVersion: int(opts.AgentVersion),
	})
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
	return s.changedChat(w, r, c)
}

// turnOf returns the turn that a query parameter names.
func turnOf(r *http.Request, name string, fallback int) (int, error) {
	text := r.URL.Query().Get(name)
	if turn, named := map[string]int{"latest": chat.Latest, "now": handle.Now}[text]; named {
		return turn, nil
	}
	turn, err := api.Number(name, text, int64(fallback), 0, math.MaxInt32)
	return int(turn), err
}

// filesAt returns the files as of the turn that a query parameter names.
func filesAt(r *http.Request, h handle.Handle, name string, fallback int) (snapshot.Files, error) {
	turn, err := turnOf(r, name, fallback)
	if err != nil {
		return snapshot.Files{}, err
	}
	return h.Files(r.Context(), turn)
}
