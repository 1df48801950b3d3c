package giselle

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/storage/snapshot"
)

const (
	// pagelessWait is the call timeout in the session dialect, whose caller may have no page to answer at all.
	pagelessWait = time.Minute
	// sessionHeader names a chat in the caller's own terms, for a caller that keeps no session_id.
	sessionHeader = "X-Giselle-Session-Id"
	// requestHeader names a request to the page. The stream goes on after it, and no turn starts.
	requestHeader = "X-Giselle-Request-Id"
	// messageHeader gives the message an id, by which its turn can be cancelled before the reply has begun.
	messageHeader = "Berth-Message-Id"
	// noAgent is the slug that selects no named agent.
	noAgent = "-"
)

// A runRequest is the body of either route of the session dialect. A session,
// to its clients, is a chat.
type runRequest struct {
	Type       string  `json:"type"`
	Message    string  `json:"message"`
	Document   string  `json:"document"`
	SessionID  *string `json:"session_id"`
	SandboxID  *string `json:"sandbox_id"`
	AgentType  any     `json:"agent_type"` // A malformed value is ignored.
	SnapshotID string  `json:"snapshot_id"`

	RelaySessionID *string         `json:"relay_session_id"`
	RelayToken     *string         `json:"relay_token"`
	Files          json.RawMessage `json:"files"`
}

func trimmed(s *string) string {
	if s == nil {
		return ""
	}
	return strings.TrimSpace(*s)
}

func (q runRequest) problems() (list []fault.Problem) {
	add := func(name, message string) {
		list = append(list, fault.Problem{Field: name, Message: name + " " + message})
	}
	for _, field := range []struct {
		name  string
		value *string
	}{{"session_id", q.SessionID}, {"sandbox_id", q.SandboxID}} {
		if field.value != nil && trimmed(field.value) == "" {
			add(field.name, "must not be blank.")
		}
	}
	if files, err := q.files(); err != nil || slices.ContainsFunc(files, func(f file) bool { return strings.TrimSpace(f.URL) == "" }) {
		add("files", "must be an array, with a url in each.")
	}
	return list
}

func (q runRequest) files() (files []file, err error) {
	if q.Files != nil {
		err = safejson.Unmarshal(q.Files, &files)
	}
	return files, err
}

// run serves POST /agent-api/run. A body with a chat_id is of the chat dialect.
func (s *server) run(w http.ResponseWriter, r *http.Request) error {
	var body json.RawMessage
	if err := readBody(w, r, &body); err != nil {
		return err
	}
	var dialect struct {
		ChatID json.RawMessage `json:"chat_id"`
	}
	if _ = safejson.Unmarshal(body, &dialect); dialect.ChatID != nil {
		var q chatRequest
		err := unmarshal(body, &q)
		if err == nil {
			err = s.runChat(w, r, q)
		}
		if err == nil || cluster.IsRedirect(err) {
			return err
		}
		api.Refuse(w, r, err, refuseChat)
		return nil
	}

	var q runRequest
	if err := unmarshal(body, &q); err != nil {
		return err
	}
	if q.Type != "agent.run" {
		return fault.BadRequest(`type must be "agent.run".`)
	}
	if problems := q.problems(); len(problems) > 0 {
		return fault.BadRequest("%s", problems[0].Message)
	}
	return s.runSession(w, r, q)
}

// chatAPI serves POST /agents/{slug}/snapshots/{snapshot}/chat/api.
func (s *server) chatAPI(w http.ResponseWriter, r *http.Request) error {
	var q runRequest
	if err := readBody(w, r, &q); err != nil {
		return err
	}
	if err := chat.CheckMessage(q.Message); err != nil {
		return err
	}
	if err := fault.Fields(q.problems()); err != nil {
		return err
	}
	q.SnapshotID = cmp.Or(strings.TrimSpace(q.SnapshotID), r.PathValue("snapshot"))
	return s.runSession(w, r, q)
}

func (s *server) runSession(w http.ResponseWriter, r *http.Request, q runRequest) error {
	ctx := r.Context()
	m := chat.Message{ID: r.Header.Get(messageHeader), Text: strings.TrimSpace(q.Message), Pair: api.Pair(trimmed(q.RelaySessionID), trimmed(q.RelayToken)), CallTimeout: pagelessWait}
	if q.RelaySessionID != nil || q.RelayToken != nil { // even blank
		if err := tools.RequirePair(m.Pair); err != nil {
			return err
		}
	}
	if document := strings.TrimSpace(q.Document); document != "" && m.Text != "" {
		m.Text += "\n\nDocument:\n" + document
	}
	if err := chat.CheckMessage(m.Text); err != nil {
		return err
	}
	agentType, _ := q.AgentType.(string)
	cli := s.Chats.CLIs().Known(agentType)

	opts, err := s.options(r, q, cli)
	if err != nil {
		return err
	}
	files, _ := q.files() // They have been checked.
	m.Files = s.attachments(ctx, files)
	wait := newWait(w, r)
	serve := func(c chat.Chat, _ bool) error {
		wait.End()
		if err := s.Chats.CheckMadeWith(ctx, c, chat.Options{Agent: opts.Agent}); err != nil {
			return err
		}
		m.Notices = s.otherCLI(c, cli)
		return s.send(w, r, wait, c, m, func() (v view, err error) {
			if id := r.Header.Get(requestHeader); id != "" {
				v.Position, err = s.Chats.AfterCall(ctx, c, id)
				v.announce = true
			} else {
				v.Position, err = s.rejoin(ctx, c, m.Text)
			}
			return v, err
		})
	}
	if q.SessionID == nil {
		opts.Building = func(p event.BuildProgress) { wait.Say(buildNotice(p)) }
		return failInStream(r, wait, s.Chats.GetOrCreate(ctx, opts, serve))
	}
	c, err := s.findSession(ctx, trimmed(q.SessionID), trimmed(q.SandboxID))
	if err != nil {
		return err
	}
	return s.Chats.OnOwner(ctx, c, func(c chat.Chat) error { return serve(c, false) })
}

// options returns the options for the chat to create if the request's chat does not exist.
func (s *server) options(r *http.Request, q runRequest, cli string) (opts chat.Options, err error) {
	opts = chat.Options{CLI: cli, SnapshotID: strings.TrimSpace(q.SnapshotID), SandboxID: trimmed(q.SandboxID), Tools: withBrowser}
	if id := r.Header.Get(sessionHeader); id != "" {
		opts.ID = chatID(id)
	}
	if opts.Agent, err = s.agentOf(r.Context(), r.PathValue("slug"), cmp.Or(trimmed(q.SessionID), opts.ID)); opts.Agent == "" || err != nil {
		return opts, err
	}
	if opts.SnapshotID == snapshot.DefaultID { // The path must name a snapshot, so "default" means the agent's.
		opts.SnapshotID = ""
	}
	opts.Tools.Browser, opts.DefaultBrowser = nil, true
	return opts, nil
}

// agentOf returns the named agent that a slug selects for a chat, which need not exist, or "". If the tenant has agents, an unknown slug is an
// error: it may be a typo, and would run without the agent's restrictions.
func (s *server) agentOf(ctx context.Context, slug, chatID string) (string, error) {
	if slug == "" || slug == noAgent {
		return "", nil
	}
	_, unknown := s.Agents.Find(ctx, slug)
	if !fault.NotFound.Is(unknown) {
		return slug, unknown
	}
	if c, err := s.Chats.Get(ctx, chatID); err == nil && c.Settings.Agent == slug { // Its agent has been deleted.
		return slug, nil
	}
	if names, err := s.Agents.Names(ctx); len(names) == 0 || s.AnySlug {
		return "", err
	}
	return "", fault.NotFound.New("agent_not_found", "%v For no agent, use the slug %q, or start the server with --giselle-any-slug.", unknown, noAgent)
}

func (s *server) findSession(ctx context.Context, sessionID, sandboxID string) (chat.Chat, error) {
	c, err := s.Chats.Get(ctx, sessionID)
	if err == nil {
		err = s.Chats.CheckMadeWith(ctx, c, chat.Options{SandboxID: sandboxID})
	}
	switch {
	case fault.NotFound.Is(err):
		return c, fault.NotFound.New("chat_not_found", "There is no session %q.", sessionID)
	case fault.Conflict.Is(err):
		return c, fault.NotFound.New("sandbox_not_found", "There is no sandbox %q with the session %q.", sandboxID, sessionID)
	}
	return c, err
}
