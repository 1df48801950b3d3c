package giselle

import (
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/api"
)

// chatID returns berth's id for a client's, which may be any text.
func chatID(id string) string {
	if chat.CheckID(id) == nil {
		return id
	}
	return fmt.Sprintf("giselle_%x", sha256.Sum256([]byte(id)))
}

// withBrowser is the tools of each chat that this dialect makes.
var withBrowser = tools.Choice{Browser: new(tools.BrowserChoice)}

// otherCLI returns a notice if the client asks an existing chat for a different CLI.
func (s *server) otherCLI(c chat.Chat, agentType string) []event.Notice {
	if cli := s.Chats.CLIs().Known(agentType); cli != "" && cli != c.CLI && cli != c.RequestedCLI {
		return []event.Notice{{Level: event.Info, Text: fmt.Sprintf("This session belongs to %s, so that runs in place of the requested %s.", c.CLI, cli)}}
	}
	return nil
}

// send streams the turn that find says the request continues, or else starts and streams a new one.
func (s *server) send(w http.ResponseWriter, r *http.Request, wait *api.Wait, c chat.Chat, m chat.Message, find func() (view, error)) error {
	var v view
	opened, err := s.Relay.Session(r.Context(), c, m.Pair)
	if err == nil {
		v, err = find()
	}
	if err == nil && v.After == 0 {
		m.ReplaceWaiting = true
		v.Turn, err = s.Chats.Send(r.Context(), c, m)
	}
	if err != nil {
		return err
	}
	v.session, v.announce = opened, opened != nil && (v.announce || v.After == 0) && m.Pair == (relay.Pair{})
	s.stream(w, r, wait, c, v)
	return nil
}
