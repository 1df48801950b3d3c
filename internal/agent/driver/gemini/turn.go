package gemini

import (
	"context"
	"encoding/json"
	"io/fs"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/acp"
	"github.com/berth/berth/internal/agent/edit"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// quirks are those of one process.
type quirks struct {
	box     *sandbox.Sandbox
	servers []driver.MCPServer
	kill    func()
	effort  *event.Effort // what effortPath holds, if that is known
}

// A turn adds to ACP's updates what the preloaded script reports.
type turn struct {
	*quirks
	*acp.Turn
	ctx context.Context

	seen      map[string]bool // the ids of its tool calls
	latest    string          // of those
	current   string          // the agent's own tool, while it runs
	answer    string          // that tool's subagent's, which ACP leaves out
	steers    []steer
	retried   bool
	exit      struct{ Code *int } // of the latest command
	arguments json.RawMessage     // of the MCP tool that is about to ask for approval
}

func (q *quirks) begin(ctx context.Context, base *acp.Turn, prompt *driver.Prompt) (acp.Quirks, error) {
	t := &turn{quirks: q, Turn: base, ctx: ctx, seen: make(map[string]bool)}
	err := q.setEffort(ctx, prompt.Effort)
	prompt.Effort = ""
	return acp.Quirks{
		Update: t.update, Notification: t.note, Steer: t.steer, Stopped: t.stopped, End: t.dropSteers,
		Denial: func(reason string) any { return reason }, // An error reaches the model, if it is a string.
	}, err
}

func (t *turn) note(m driver.Message) {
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
}

func (t *turn) update(u *acp.Update) bool {
	switch u.SessionUpdate {
	case acp.MessageChunk:
		t.retried = t.retried && u.Content.Text() == ""
	case acp.ThoughtChunk:
		return t.think(u)
	case acp.ToolCall, acp.ToolCallUpdate, acp.Permission:
		t.retried, t.current = false, u.ToolCallID
		t.describe(u)
	}
	return true
}

// think handles a thought update. Gemini CLI also reports retries this way.
func (t *turn) think(u *acp.Update) bool {
	switch text := u.Content.Text(); {
	case metaOf(u).Retry:
		t.Retry()
		t.retried = true
		return false
	case strings.HasPrefix(text, "[Retry "): // a duplicate of the retry handled above
		return false
	case t.Streaming() == u.SessionUpdate:
		u.Content = acp.Content{{Text: "\n\n" + text}} // Each thought is whole.
	}
	return true
}

// noteWrite handles the preloaded script's report of a file that a tool is about to write.
func (t *turn) noteWrite(params json.RawMessage) {
	var w struct {
		Path, Text string
		Before     *struct {
			Content []byte
			Mode    fs.FileMode
		}
	}
	if safejson.Unmarshal(params, &w) == nil { // Gemini CLI runs nothing beside an edit.
		t.Writes(t.latest, edit.File{Path: w.Path, Before: (*edit.Version)(w.Before)}.Writing(w.Text))
	}
}

func (t *turn) stopped(reason string) error {
	switch {
	case reason == "max_tokens": // Gemini CLI's own estimate, made before any model call
		return driver.ContextFull(name)
	case reason == "end_turn" && t.retried: // Gemini CLI reports a normal end when it gives up retrying.
		return driver.Failed(name, "the model's replies were empty.")
	}
	return nil
}
