package giselle

import (
	"encoding/json"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/agent/tools/session"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/api/prose"
)

// A view is the part of a turn that one response shows.
type view struct {
	chat.Position      // After is zero for a new turn.
	pause         bool // A request to the page ends the response.

	session  *session.Session // nil unless the chat uses berth's own relay
	announce bool
}

func newWait(w http.ResponseWriter, r *http.Request) *api.Wait {
	return api.NewWait(func() *api.Stream { return api.OpenStream(w, r, api.NDJSON) })
}

// buildNotice returns the line that says what a new chat is waiting for.
func buildNotice(p event.BuildProgress) []byte {
	line, _ := json.Marshal(object{"type": "notice", "level": event.Info, "text": p.Text}) // It is plain data.
	return append(line, '\n')
}

// failInStream returns err, unless the reply has begun during a wait. Then it ends the reply with it.
func failInStream(r *http.Request, wait *api.Wait, err error) error {
	if !wait.End() || err == nil {
		return err
	}
	out := wait.Stream()
	defer out.Close()
	_ = out.SendJSON(failure(api.Explain(r, err).Message)...)
	return nil
}

// stream sends a turn as Giselle's lines. Unless it pauses, the last is always a result.
func (s *server) stream(w http.ResponseWriter, r *http.Request, wait *api.Wait, c chat.Chat, v view) {
	w.Header().Set(api.TurnHeader, strconv.Itoa(v.Turn.Number))
	out := wait.Stream()
	defer out.Close()
	if v.session != nil {
		defer v.session.Pin()()
	}
	if v.announce {
		_ = out.SendJSON(object{
			"type": "relay.session", "sessionId": v.session.SessionID, "token": v.session.Token,
			"relayUrl": s.Origin(r) + relayPath, "expiresAt": time.Now().Add(session.Lifetime).UnixMilli(),
		})
	}
	if v.announce && v.After > 0 {
		_ = out.SendJSON(translate(c, event.Event{Data: event.TurnStarted{}})...)
	}
	reason := "The turn's stream ended early."
	var text prose.Stream
	var hidden tools.Hider
	for e, err := range eventlog.Decode(s.Chats.Log().FollowTurn(r.Context(), v.Turn, 0)) {
		if err != nil {
			reason = api.Explain(r, err).Message
			break
		}
		if hidden.Hides(e.Data) || e.Seq <= v.After {
			continue
		}
		lines := append(s.files(r, e.Data), translate(c, e)...)
		if delta := text.Next(e.Data); delta != "" {
			lines = append(lines, object{"type": "message", "role": "assistant", "content": delta, "delta": true})
		}
		end, finished := e.Data.(event.TurnFinished)
		if finished && r.Header.Get(sessionHeader) != "" { // which only berth's own provider sends
			lines[len(lines)-1].(object)["usage"] = end.Usage
		}
		paused := false
		if requested, ok := e.Data.(event.CallRequested); ok && v.pause && tools.IsBrowser(requested.Name) {
			if _, paused = s.Chats.Board(c).Pending(requested.ID); !paused {
				continue
			}
		}
		if len(lines) > 0 && out.SendJSON(lines...) != nil || paused || finished {
			return
		}
	}
	_ = out.SendJSON(failure(reason)...)
}

// files returns the artifact and snapshot lines for an event.
func (s *server) files(r *http.Request, data event.Data) (lines []any) {
	ownRoute := r.PathValue("slug") != ""
	switch d := data.(type) {
	case event.Artifact:
		if !ownRoute || path.Ext(d.Path) != ".pptx" || strings.Count(d.Path, "/") > 3 { // Otherwise presentations lists it.
			lines = append(lines, object{
				"type": "artifact", "path": "./" + d.Path, "status": "success", "size_bytes": d.Size, "mime_type": d.MediaType,
				"label": path.Base(d.Path), "url": s.Link(r, d.URL, s.LinkLifetime),
			})
		}
	case event.TurnFinished:
		if d.SnapshotID == "" {
			break
		}
		if ownRoute {
			var err error
			if lines, err = s.presentations(r, d.SnapshotID); err != nil {
				lines = append(lines, object{"type": "notice", "level": event.Warning, "text": api.Explain(r, err).Message})
			}
		}
		lines = append(lines, object{"type": "snapshot", "snapshot_id": d.SnapshotID})
	}
	return lines
}

// translate returns the lines for an event other than text. A field that has
// no value is left out: the clients' validators refuse null.
func translate(c chat.Chat, e event.Event) []any {
	switch d := e.Data.(type) {
	case event.CallRequested:
		if request, ok := relay.RequestOf(d); ok {
			return []any{request}
		}
		return []any{e} // The dialect has no such line, but an app can answer on the native route.
	case event.TurnStarted:
		init := object{"type": "init", "session_id": c.ID}
		if c.Settings.Model != "" {
			init["modelId"] = c.Settings.Model
		}
		return []any{object{"type": "sandbox", "sandbox_id": c.SandboxID}, init}
	case event.ToolStarted:
		return []any{object{"type": "tool_use", "tool_id": d.ID, "tool_name": d.Name, "parameters": d.Input}}
	case event.ToolFinished:
		line := object{"type": "tool_result", "tool_id": d.ID, "status": "success", "output": d.Output}
		if d.IsError {
			line["status"] = "error"
		}
		return []any{line}
	case event.Notice:
		return []any{object{"type": "notice", "level": d.Level, "text": d.Text}}
	case event.TurnFinished:
		switch d.Status {
		case event.Completed:
			return []any{object{"type": "result", "status": "success"}}
		case event.Cancelled:
			return failure("The turn was cancelled.")
		case event.Failed:
			lines := failure(d.Error.Message)
			if d.FinishReason != "" {
				lines[len(lines)-1].(object)["finish_reason"] = d.FinishReason
			}
			return lines
		}
	}
	return nil
}

func failure(reason string) []any {
	return []any{object{"type": "stderr", "content": "[error] " + reason}, object{"type": "result", "status": "error"}}
}
