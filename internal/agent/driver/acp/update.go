package acp

import (
	"encoding/json"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/safejson"
)

// The kinds of update that quirks may need.
const (
	MessageChunk   = "agent_message_chunk"
	ThoughtChunk   = "agent_thought_chunk"
	ToolCall       = "tool_call"
	ToolCallUpdate = "tool_call_update"
	// Permission is not the protocol's. It marks the tool call of a request for permission.
	Permission = "request_permission"
)

// The states of a tool call.
const (
	Pending    = "pending"
	InProgress = "in_progress"
	Completed  = "completed"
	Failed     = "failed"
)

// An Update is the body of a session/update notification, of any kind.
type Update struct {
	SessionUpdate string
	MessageID     string
	Content       Content
	Meta          json.RawMessage `json:"_meta"`

	ToolCallID, Name, Title, Kind, Status string
	Locations                             []struct{ Path string }
	RawInput, RawOutput                   json.RawMessage

	Used, Size driver.Count // tokens of the context

	Entries               []struct{ Content, Status string } // of a plan
	Severity, Description string                             // of a notice
	ConfigOptions         []option
}

// Content is that of a chunk, which has one part, or of a tool call.
type Content []Part

// A Part is text, a diff, or something that berth does not show.
type Part struct {
	Type, Text string
	Content    *Part // A tool call wraps its text.

	Path, NewText string
	OldText       *string
	// A script of berth's in the agent knows what an edit will do. NewText is then the whole file, byte for byte.
	Meta struct{ Exact, Deletes bool } `json:"_meta"`
}

// UnmarshalJSON implements [json.Unmarshaler]. It keeps what it can, since later kinds of update may have other content.
func (c *Content) UnmarshalJSON(b []byte) error {
	if len(b) > 0 && b[0] == '{' {
		*c = make(Content, 1)
		_ = safejson.Unmarshal(b, &(*c)[0])
	} else {
		_ = safejson.Unmarshal(b, (*[]Part)(c))
	}
	return nil
}

// Text returns the content as text.
func (c Content) Text() string {
	texts := make([]string, len(c))
	for i, part := range c {
		switch texts[i] = part.Text; {
		case part.Type == "diff":
			texts[i] = "Wrote " + part.Path
		case part.Content != nil:
			texts[i] = part.Content.Text
		}
	}
	return strings.Join(texts, "\n")
}

// customs are what several agents put in an update's _meta.
type customs struct{ ToolName, ParentToolCallID string }

func (u Update) customs() (c customs) {
	if u.Meta != nil {
		_ = safejson.Unmarshal(u.Meta, &c) // It may be anything.
	}
	return c
}

// Apply turns an update into events. It ignores one of a kind that it does not know.
func (t *Turn) Apply(u Update) {
	parent := u.customs().ParentToolCallID
	switch u.SessionUpdate {
	case MessageChunk, ThoughtChunk:
		t.chunk(u, parent)
	case ToolCall, ToolCallUpdate:
		t.useTool(u, parent)
	case "usage_update":
		if parent == "" {
			t.result.Context = driver.Context(u.Used, u.Size)
		}
	case "plan":
		steps := make([]event.PlanStep, len(u.Entries))
		for i, entry := range u.Entries {
			steps[i] = driver.Step(entry.Content, entry.Status)
		}
		t.Emit(event.PlanUpdated{Steps: steps})
	case "notice":
		notice := event.Notice{Level: event.Warning, Text: strings.TrimSpace(u.Title + " " + u.Description)}
		if u.Severity == "info" {
			notice.Level = event.Info
		}
		t.Emit(notice)
	case "compaction_update":
		if u.Status == Completed {
			t.endReply()
			t.compacted = true
			t.Emit(driver.Compacted)
		}
	case "config_option_update":
		t.s.state.ConfigOptions = u.ConfigOptions
	}
}

func (t *Turn) chunk(u Update, parent string) {
	text := u.Content.Text()
	switch {
	case text == "":
	case parent != "":
		t.subagentSays(parent, u.SessionUpdate, text)
	case u.SessionUpdate == MessageChunk:
		t.Emit(event.TextDelta{ID: t.block(u), Text: text})
	default:
		t.Emit(event.ReasoningDelta{ID: t.block(u), Text: text})
	}
}

// block returns the id for a chunk. A block lasts until an update of another kind or message.
func (t *Turn) block(u Update) string {
	if t.streaming != u.SessionUpdate || u.MessageID != "" && u.MessageID != t.message {
		t.streaming, t.message, t.blocks = u.SessionUpdate, u.MessageID, append(t.blocks, ident.New("blk"))
	}
	return t.blocks[len(t.blocks)-1]
}

// Streaming returns the kind of chunk that would continue the latest block, or "".
func (t *Turn) Streaming() string { return t.streaming }

// endReply notes that the model's reply so far will stand.
func (t *Turn) endReply() { t.streaming, t.blocks = "", nil }

// Retry withdraws the reply that the agent is asking for again.
func (t *Turn) Retry() {
	driver.Retrying(t.Emit, t.blocks)
	t.endReply()
}

// subagentSays gathers a subagent's chunks, since its events have whole messages.
func (t *Turn) subagentSays(parent, kind, text string) {
	c := t.calls[parent]
	if c == nil || c.finished {
		return
	}
	if c.saying != kind {
		t.flushSubagent(c)
	}
	c.saying = kind
	c.said.WriteString(text)
	t.account(c)
}

func (t *Turn) flushSubagent(c *call) {
	if c.said.Len() == 0 {
		return
	}
	if t.start(c); c.saying == MessageChunk {
		t.Emit(event.SubagentText{ParentID: c.ToolCallID, Text: c.said.String()})
	} else {
		t.Emit(event.SubagentReasoning{ParentID: c.ToolCallID, Text: c.said.String()})
	}
	c.said.Reset()
}
