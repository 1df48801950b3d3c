package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/safejson"
)

// A turn follows one session/prompt to its response.
type turn struct {
	*session
	ctx     context.Context
	emit    func(event.Data)
	approve driver.Approver
	request driver.Message

	streaming            string   // the kind of update that the last block takes
	blocks               []string // of the model call in progress
	tools                []string // that have started
	edits                map[string]*pendingEdit
	current              string // the agent's own tool, while it runs
	answer               string // that tool's subagent's, which ACP leaves out
	steers               []steer
	retried, interrupted bool
	exit                 struct{ Code *int } // of the latest command
	arguments            json.RawMessage     // of the MCP tool that is about to ask for approval
	result               driver.Result
	fatal                error // an error that ends the turn early, and so kills the process
}

// commandLike matches what Gemini CLI would look up among its own commands.
// The class is all that JavaScript's trim removes.
var commandLike = regexp.MustCompile(`^[\s\v\p{Z}\x{FEFF}]*[/$]`)

func (s *session) Turn(ctx context.Context, prompt driver.Prompt, emit func(event.Data)) (driver.Result, error) {
	if err := s.setEffort(ctx, prompt.Effort); err != nil {
		return driver.Result{}, err
	}
	if prompt.Context == "" && commandLike.MatchString(prompt.Message) {
		prompt.Context = "<note>The user's message follows.</note>"
	}
	t := &turn{session: s, ctx: ctx, edits: make(map[string]*pendingEdit), emit: emit, approve: prompt.Approve, request: s.Request("session/prompt", driver.Object{"sessionId": s.id, "prompt": prompt.Parts(imagePart)})}
	s.mcp.BeginTurn()
	err := s.Exchange(ctx, driver.Exchange{
		Request: t.request,
		Handle:  s.Handler(emit, t.serve, t.handle),
		Interrupt: func() {
			t.interrupted = true
			s.Notify("session/cancel", driver.Object{"sessionId": s.id})
		},
		Steers: prompt.Steers, Steer: t.steer,
	})
	t.dropSteers()
	if err == nil && s.Alive() {
		s.mcp.FindExited(ctx, s.box)
		t.fatal = s.mcp.Report(emit)
	}
	if t.fatal != nil {
		s.Kill() // so that the next turn starts its servers again
	}
	return t.result, cmp.Or(t.fatal, err)
}

func (t *turn) handle(m driver.Message) (done bool, err error) {
	if t.fatal = t.mcp.Report(t.emit); t.fatal != nil {
		return true, t.fatal
	}
	switch m.Method {
	case exitMethod:
		t.exit.Code = nil
		_ = safejson.Unmarshal(m.Params, &t.exit) // If this fails, the exit code stays unknown.
	case argumentsMethod:
		t.arguments = m.Params
	case steeredMethod:
		t.noteSteered(m.Params)
	case writeMethod:
		t.noteWrite(m.Params)
	case subagentMethod:
		t.noteSubagent(m.Params)
	}
	if m.Answers(t.request) {
		return true, t.finish(m)
	}
	var params struct{ Update update }
	if m.Method == "session/update" {
		_ = safejson.Unmarshal(m.Params, &params) // Ignore type mismatches: other updates may reuse these field names.
	}
	switch u := params.Update; u.SessionUpdate {
	case "agent_message_chunk":
		t.retried = t.retried && u.text() == ""
		t.emit(event.TextDelta{ID: t.block(u.SessionUpdate), Text: u.text()})
	case "agent_thought_chunk":
		t.think(u)
	case "tool_call", "tool_call_update":
		t.streaming, t.blocks, t.retried = "", nil, false
		t.current = u.ToolCallID
		t.useTool(u, "")
	case "usage_update":
		t.result.Context = driver.Context(u.Used, u.Size)
	}
	return false, nil
}

// useTool handles an update of a tool. parent is empty, but for a subagent's.
func (t *turn) useTool(u update, parent string) {
	if !slices.Contains(t.tools, u.ToolCallID) { // A call with bad arguments has only an update.
		t.tools = append(t.tools, u.ToolCallID)
		t.exit.Code = nil
		started := u.started(t.mcp.Servers)
		if started.ParentID = parent; started.Kind == event.Edit {
			t.edits[started.ID] = &pendingEdit{ToolStarted: started}
		} else {
			t.emit(started)
		}
	}
	if u.Status != "completed" && u.Status != "failed" {
		return
	}
	finished := u.finished(t.exit.Code)
	finished.IsError = finished.IsError || t.interrupted // Gemini CLI reports a cancelled command as completed.
	if e := t.edits[u.ToolCallID]; e != nil {
		t.finishEdit(e, &finished)
		delete(t.edits, u.ToolCallID)
	}
	if parent == "" {
		finished.Output, t.current, t.answer = cmp.Or(finished.Output, t.answer), "", ""
	}
	t.emit(finished)
}

// think handles a thought update. Gemini CLI also reports retries this way.
func (t *turn) think(u update) {
	switch text := u.text(); {
	case u.Meta.Retry:
		driver.Retrying(t.emit, t.blocks)
		t.streaming, t.blocks, t.retried = "", nil, true
	case strings.HasPrefix(text, "[Retry "): // a duplicate of the retry handled above
	default:
		if t.streaming == u.SessionUpdate {
			text = "\n\n" + text // Each thought is whole.
		}
		t.emit(event.ReasoningDelta{ID: t.block(u.SessionUpdate), Text: text})
	}
}

// block returns the id for a chunk. The protocol has none, so a block lasts
// until an update of another kind.
func (t *turn) block(kind string) string {
	if t.streaming != kind {
		t.streaming, t.blocks = kind, append(t.blocks, ident.New("blk"))
	}
	return t.blocks[len(t.blocks)-1]
}

func (t *turn) finish(m driver.Message) error {
	if m.Error != nil {
		return driver.Failed(name, m.Error.Error())
	}
	var r struct{ StopReason string }
	if err := safejson.Unmarshal(m.Result, &r); err != nil {
		return driver.Failed(name, "unreadable result: "+err.Error())
	}
	if r.StopReason == "max_tokens" { // Gemini CLI's own estimate, made before any model call
		return driver.ContextFull(name)
	}
	if r.StopReason != "end_turn" {
		return driver.Failed(name, "the turn stopped early: "+r.StopReason)
	}
	if t.retried { // Gemini CLI reports a normal end when it gives up retrying.
		return driver.Failed(name, "the model's replies were empty.")
	}
	t.result.Remembered = true // Gemini CLI takes any other turn out of its history.
	return nil
}

func imagePart(img driver.Image) driver.Object {
	return driver.Object{"type": "image", "mimeType": img.MediaType, "data": img.Base64}
}
