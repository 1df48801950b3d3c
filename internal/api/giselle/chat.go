package giselle

import (
	"net/http"
	"strings"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// A chatRequest is the body of /agent-api/run in the chat dialect.
type chatRequest struct {
	Type        string            `json:"type"`
	ChatID      string            `json:"chat_id"`
	Message     string            `json:"message"`
	AgentType   string            `json:"agent_type"`
	SnapshotID  string            `json:"snapshot_id"`
	Env         map[string]string `json:"env"`
	ToolResults []toolResult      `json:"tool_results"`
}

func (q chatRequest) check() error {
	if q.Type != "agent.run" {
		return fault.BadRequest(`type must be "agent.run".`)
	}
	for _, field := range [][2]string{{"chat_id", q.ChatID}, {"agent_type", q.AgentType}, {"snapshot_id", q.SnapshotID}} {
		if strings.TrimSpace(field[1]) == "" {
			return fault.BadRequest("%s must not be blank.", field[0])
		}
	}
	return chat.CheckMessage(q.Message)
}

func (s *server) runChat(w http.ResponseWriter, r *http.Request, q chatRequest) error {
	if err := q.check(); err != nil {
		return err
	}
	ctx := r.Context()
	m := chat.Message{Text: strings.TrimSpace(q.Message), Keys: model.TakeKeys(q.Env)}
	opts := chat.Options{ID: chatID(q.ChatID), CLI: s.Chats.CLIs().Known(q.AgentType), SnapshotID: strings.TrimSpace(q.SnapshotID), Env: q.Env, Tools: withBrowser}
	return s.Chats.GetOrCreate(ctx, opts, func(c chat.Chat, _ bool) error {
		m.Notices = s.otherCLI(c, q.AgentType)
		if q.Env != nil {
			m.Update = func(c *chat.Chat) { c.Settings.Env = q.Env }
		}
		return s.send(w, r, newWait(w, r), c, m, func() (view, error) {
			at, err := s.resume(ctx, c, m.Text, q.ToolResults)
			return view{Position: at, pause: true}, err
		})
	})
}
