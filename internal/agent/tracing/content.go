package tracing

import (
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/timeline"
)

// maxText is the most bytes of one text in a span. docs/limits.md states it.
const maxText = 8 << 10

// Content is what was said in a turn, with each text cut to a length that a span can hold.
type Content struct {
	input, output []block
	tools         map[string][]attribute.KeyValue // by id
}

type block struct{ id, text string }

// ReadContent reads a turn's events, from its first. It keeps the content of only the tools that have spans.
func ReadContent(events iter.Seq2[event.Event, error], spans []timeline.Span) (*Content, error) {
	c := &Content{tools: make(map[string][]attribute.KeyValue)}
	for _, s := range spans {
		c.tools[s.ID] = nil
	}
	for e, err := range events {
		switch d := e.Data.(type) {
		case nil:
			return nil, err
		case event.TurnStarted:
			c.input = add(c.input, d.MessageID, d.Message)
		case event.MessageDelivered:
			c.input = add(c.input, d.ID, d.Message)
		case event.TextDelta:
			c.output = add(c.output, d.ID, d.Text)
		case event.BlockRetracted:
			c.output = slices.DeleteFunc(c.output, func(b block) bool { return b.id == d.ID })
		case event.ToolStarted:
			c.addToTool(d.ID, "gen_ai.tool.call.arguments", string(d.Input))
		case event.ToolFinished:
			c.addToTool(d.ID, "gen_ai.tool.call.result", d.Output)
		case event.TurnFinished:
			return c, nil
		}
	}
	return c, nil
}

func (c *Content) addToTool(id, key, text string) {
	id = timeline.Clip(id)
	if list, listed := c.tools[id]; listed && len(list) < 2 { // A CLI may use an id again.
		c.tools[id] = append(list, attribute.String(key, clip(text)))
	}
}

// add appends text to a block, while the blocks together are below maxText.
func add(blocks []block, id, text string) []block {
	room := maxText
	for _, b := range blocks {
		room -= len(b.text)
	}
	switch last := len(blocks) - 1; {
	case room <= 0 || text == "":
	case last >= 0 && blocks[last].id == id:
		blocks[last].text += clip(text)
	default:
		blocks = append(blocks, block{id, clip(text)})
	}
	return blocks
}

// messages returns the turn's message and answer, in the conventions' JSON.
func (c *Content) messages(finished event.TurnFinished) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("gen_ai.input.messages", encode(message{Role: "user"}, c.input)),
		attribute.String("gen_ai.output.messages", encode(message{Role: "assistant", FinishReason: finishReason(finished)}, c.output)),
	}
}

type message struct {
	Role         string              `json:"role"`
	Parts        []map[string]string `json:"parts"`
	FinishReason string              `json:"finish_reason,omitempty"`
}

// encode returns a list of m alone, with the blocks as its text, or "" if there are none.
func encode(m message, blocks []block) string {
	if len(blocks) == 0 {
		return ""
	}
	texts := make([]string, len(blocks))
	for i, b := range blocks {
		texts[i] = b.text
	}
	m.Parts = []map[string]string{{"type": "text", "content": clip(strings.Join(texts, "\n\n"))}}
	text, _ := json.Marshal([]message{m}) // It has only strings.
	return string(text)
}

// clip copies what it keeps, so that a queued span does not hold on to the rest.
func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}
