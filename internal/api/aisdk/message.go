package aisdk

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/berth/berth/event"
)

// A message is a UIMessage.
type message struct {
	ID       string          `json:"id"`
	Role     string          `json:"role"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Parts    []*part         `json:"parts"` // Pointers, since a part is large, and a long list is copied many times as it grows.
}

// A part is a piece of a message. Type says which fields are set.
type part struct {
	Type  string          `json:"type"`
	ID    string          `json:"id,omitempty"`
	Text  string          `json:"text,omitempty"`
	State string          `json:"state,omitempty"`
	Data  json.RawMessage `json:"data,omitempty"`

	URL       string `json:"url,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
	Filename  string `json:"filename,omitempty"`

	ToolCallID       string          `json:"toolCallId,omitempty"`
	ToolName         string          `json:"toolName,omitempty"`
	Input            json.RawMessage `json:"input,omitempty"`
	Output           json.RawMessage `json:"output,omitempty"`
	ErrorText        string          `json:"errorText,omitempty"`
	ProviderExecuted bool            `json:"providerExecuted,omitempty"`
	CallMetadata     json.RawMessage `json:"callProviderMetadata,omitempty"`
	Approval         *approval       `json:"approval,omitempty"`
}

type approval struct {
	ID       string `json:"id"`
	Approved *bool  `json:"approved"`
	Reason   string `json:"reason,omitempty"`
}

// The states of a tool's part.
const (
	outputAvailable = "output-available"
	outputError     = "output-error"
	outputDenied    = "output-denied"
)

func (m message) text() string {
	var texts []string
	for _, p := range m.Parts {
		if p.Type == "text" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// shows reports whether p is the part that displays a call.
func (p part) shows(call event.CallRequested) bool {
	return p.ToolCallID == call.ID || call.ToolID != "" && p.ToolCallID == call.ToolID
}

// answer returns the page's answer to a call, and whether it has given one.
func (p part) answer(call event.CallRequested) (event.Answer, bool) {
	switch a := p.Approval; {
	case call.Kind == event.Approval && (a == nil || a.ID != call.ID || a.Approved == nil):
		return event.Answer{}, false
	case call.Kind == event.Approval && *a.Approved:
		return event.Answer{Approved: a.Approved}, true
	case call.Kind == event.Approval:
		return event.Answer{Approved: a.Approved, Error: a.Reason}, true
	case p.State == outputAvailable && p.Output == nil: // undefined
		return event.Answer{Output: json.RawMessage("null")}, true
	case p.State == outputAvailable:
		return event.Answer{Output: p.Output}, true
	}
	return event.Answer{Error: cmp.Or(p.ErrorText, "The tool failed in the page.")}, p.State == outputError
}

// A builder folds chunks into a message, as useChat does.
type builder struct {
	message
	steers []message      // what its parts of type steerPart hold
	byID   map[string]int // the parts of texts, tools and the plan
	texts  map[string]*strings.Builder
}

func newBuilder() *builder {
	return &builder{message: message{Role: "assistant"}, byID: make(map[string]int), texts: make(map[string]*strings.Builder)}
}

func (b *builder) add(c chunk) {
	tool := func() *part { return b.Parts[b.byID[c.ToolCallID]] }
	switch c.Type {
	case "start":
		b.ID = c.MessageID
	case "message-metadata":
		b.Metadata = encode(c.MessageMetadata)
	case "start-step":
		b.Parts = append(b.Parts, &part{Type: "step-start"})
	case "data-notice", "data-subagent":
		b.Parts = append(b.Parts, &part{Type: c.Type, ID: c.ID, Data: encode(c.Data)})
	case steerPart:
		steer, _ := c.Data.(message)
		b.Parts, b.steers = append(b.Parts, &part{Type: c.Type}), append(b.steers, steer)
	case "data-plan":
		if _, ok := b.byID[c.ID]; !ok {
			b.byID[c.ID], b.Parts = len(b.Parts), append(b.Parts, &part{Type: c.Type, ID: c.ID})
		}
		b.Parts[b.byID[c.ID]].Data = encode(c.Data)
	case "text-start", "reasoning-start":
		b.byID[c.ID], b.texts[c.ID] = len(b.Parts), new(strings.Builder)
		b.Parts = append(b.Parts, &part{Type: strings.TrimSuffix(c.Type, "-start"), State: "done"})
	case "text-delta", "reasoning-delta":
		b.texts[c.ID].WriteString(c.Delta)
		b.Parts[b.byID[c.ID]].Text = b.texts[c.ID].String()
	case "tool-input-start":
		b.byID[c.ToolCallID], b.Parts = len(b.Parts), append(b.Parts, &part{Type: "tool-" + c.ToolName, ToolCallID: c.ToolCallID})
	case "tool-input-delta":
		tool().Input = json.RawMessage(c.InputTextDelta)
	case "tool-input-available":
		b.byID[c.ToolCallID] = len(b.Parts)
		b.Parts = append(b.Parts, &part{Type: "dynamic-tool", ToolCallID: c.ToolCallID, ToolName: c.ToolName, Input: c.Input, ProviderExecuted: true, CallMetadata: c.ProviderMetadata})
	case "tool-output-available", "tool-output-error", "tool-output-denied":
		p := tool()
		p.State, p.Output, p.ErrorText = strings.TrimPrefix(c.Type, "tool-"), c.Output, c.ErrorText
		if p.State == outputDenied {
			p.Approval = &approval{ID: p.ToolCallID, Approved: new(false)}
		}
	}
}
