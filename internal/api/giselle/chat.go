package giselle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/relay"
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

// chatID returns berth's id for a client's, which may be any text.
func chatID(id string) string {
	if chat.CheckID(id) == nil {
		return id
	}
	return fmt.Sprintf("giselle_%x", sha256.Sum256([]byte(id)))
}

func (s *server) runChat(w http.ResponseWriter, r *http.Request, q chatRequest) error {
	if err := q.check(); err != nil {
		return err
	}
	ctx := r.Context()
	m := chat.Message{Text: strings.TrimSpace(q.Message), Keys: gateway.TakeKeys(q.Env)}
	c, err := s.Chats.Get(ctx, chatID(q.ChatID))
	fresh := fault.NotFound.Is(err)
	if fresh {
		opts := berth.ChatOptions{ID: chatID(q.ChatID), CLI: berth.CLI(s.Chats.KnownCLI(q.AgentType)), SnapshotID: q.SnapshotID, Env: q.Env, Tools: withBrowser}
		c, err = s.NewChat(ctx, opts)
	}
	if err == nil {
		err = s.OwnNewChat(ctx, &c, fresh)
	}
	if err != nil {
		return err
	}
	m.Notices = s.otherCLI(c, q.AgentType)
	return s.send(w, r, c, m, fresh, func(session *relay.Session) (view, error) {
		v, err := s.resume(ctx, c, m.Text, q.ToolResults, session)
		if v.pause = true; err == nil && v.after == 0 && q.Env != nil && !maps.Equal(q.Env, c.Settings.Env) {
			_, err = s.Chats.Update(ctx, c, func(c *chat.Chat) { c.Settings.Env = q.Env })
		}
		return v, err
	})
}

// withBrowser is the tools of each chat that this dialect makes.
var withBrowser = berth.Tools{Browser: &berth.Browser{}}

// otherCLI tells a client that asks an existing chat for another CLI.
func (s *server) otherCLI(c chat.Chat, agentType string) []event.Notice {
	if cli := s.Chats.KnownCLI(agentType); cli != "" && cli != c.CLI && cli != c.RequestedCLI {
		return []event.Notice{{Level: event.Info, Text: fmt.Sprintf("This session belongs to %s, so that runs in place of the requested %s.", c.CLI, cli)}}
	}
	return nil
}

// send streams a turn: the one that find says the request goes on with, or else
// a new one. If that is refused, a fresh chat goes again.
func (s *server) send(w http.ResponseWriter, r *http.Request, c chat.Chat, m chat.Message, fresh bool, find func(*relay.Session) (view, error)) error {
	var v view
	session, err := s.RelaySession(r.Context(), c, m.Pair)
	if err == nil {
		v, err = find(session)
	}
	if err == nil && v.after == 0 {
		v.turn, err = s.Chats.Send(r.Context(), c, m)
	}
	if err != nil {
		if fresh {
			err = errors.Join(err, s.Chats.DeleteUnused(context.WithoutCancel(r.Context()), c))
		}
		return err
	}
	v.session, v.announce = session, session != nil && (v.announce || v.after == 0) && m.Pair == (relay.Pair{})
	s.stream(w, r, c, v)
	return nil
}

// refuseChat writes an error of the chat dialect, whose codes are its own.
func refuseChat(w http.ResponseWriter, f *fault.Error) {
	switch f.Kind {
	case fault.Malformed, fault.Invalid:
		_ = api.WriteJSON(w, http.StatusBadRequest, object{"ok": false, "errorCode": "INVALID_REQUEST", "message": f.Message})
	case fault.Failed, fault.Unconfigured:
		_ = api.WriteJSON(w, http.StatusInternalServerError, object{"ok": false, "errorCode": "INTERNAL_ERROR", "message": f.Message})
	default:
		refuseAgentAPI(w, f)
	}
}
