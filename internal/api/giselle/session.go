package giselle

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
)

// A runRequest is the body of either route of the session dialect. A session,
// to its clients, is a chat.
type runRequest struct {
	Type       string  `json:"type"`
	Message    string  `json:"message"`
	Document   string  `json:"document"`
	SessionID  *string `json:"session_id"`
	SandboxID  *string `json:"sandbox_id"`
	AgentType  any     `json:"agent_type"` // A malformed one falls through.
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

// A problem is one bad field, as upstream's validator reports it.
type problem struct {
	Code    string   `json:"code"`
	Path    []string `json:"path"`
	Message string   `json:"message"`
}

func (q runRequest) problems() (list []problem) {
	add := func(name, message string) {
		list = append(list, problem{"custom", []string{name}, name + " " + message})
	}
	for _, field := range []struct {
		name  string
		value *string
	}{{"session_id", q.SessionID}, {"sandbox_id", q.SandboxID}, {"relay_session_id", q.RelaySessionID}, {"relay_token", q.RelayToken}} {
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
		err = json.Unmarshal(q.Files, &files)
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
	if _ = json.Unmarshal(body, &dialect); dialect.ChatID != nil {
		var q chatRequest
		err := unmarshal(body, &q)
		if err == nil {
			err = s.runChat(w, r, q)
		}
		if err != nil {
			api.Refuse(w, r, err, refuseChat)
		}
		return nil
	}

	var q runRequest
	if err := unmarshal(body, &q); err != nil {
		return err
	}
	if q.Type != "agent.run" {
		return invalid(`type must be "agent.run".`)
	}
	if problems := q.problems(); len(problems) > 0 {
		return invalid("%s", problems[0].Message)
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
	if problems := q.problems(); len(problems) > 0 {
		return api.WriteJSON(w, http.StatusUnprocessableEntity, object{"error": problems[0].Message, "details": problems})
	}
	q.SnapshotID = cmp.Or(strings.TrimSpace(q.SnapshotID), r.PathValue("snapshot"))
	return s.runSession(w, r, q)
}

func (s *server) runSession(w http.ResponseWriter, r *http.Request, q runRequest) error {
	ctx := r.Context()
	m := chat.Message{Text: strings.TrimSpace(q.Message)}
	if document := strings.TrimSpace(q.Document); document != "" && m.Text != "" {
		m.Text += "\n\nDocument:\n" + document
	}
	if err := chat.CheckMessage(m.Text); err != nil {
		return err
	}
	agentType, _ := q.AgentType.(string)
	cli := s.Chats.KnownCLI(agentType)

	var c chat.Chat
	var err error
	if q.SessionID == nil {
		c, err = s.newSession(ctx, r.PathValue("slug"), chat.Params{CLI: cli, SandboxID: trimmed(q.SandboxID), SnapshotID: strings.TrimSpace(q.SnapshotID)})
	} else {
		c, err = s.findSession(ctx, trimmed(q.SessionID), trimmed(q.SandboxID))
	}
	if err != nil {
		return err
	}
	files, _ := q.files() // They have been checked.
	m.Files, m.Notices = s.attachments(c, files), s.otherCLI(c, cli)
	return s.send(w, r, c, m, q.SessionID == nil)
}

// newSession makes a chat. A slug that names no agent is ignored.
func (s *server) newSession(ctx context.Context, slug string, p chat.Params) (chat.Chat, error) {
	if s.Agents[slug] != nil {
		if p.SnapshotID == berth.DefaultSnapshot { // The path must name one, so this means the agent's.
			p.SnapshotID = ""
		}
		if err := s.ApplyAgent(ctx, slug, &p); err != nil {
			return chat.Chat{}, err
		}
	}
	return s.Chats.Create(ctx, p)
}

func (s *server) findSession(ctx context.Context, sessionID, sandboxID string) (chat.Chat, error) {
	c, err := s.Chats.Get(ctx, sessionID)
	switch {
	case fault.NotFound.Is(err):
		return c, fault.NotFound.New("chat_not_found", "There is no session %q.", sessionID)
	case err == nil && sandboxID != "" && sandboxID != c.SandboxID:
		return c, fault.NotFound.New("sandbox_not_found", "There is no sandbox %q with the session %q.", sandboxID, sessionID)
	}
	return c, err
}
