package aisdk

import (
	"encoding/json"

	"github.com/berth/berth/event"
)

// toolMetadata returns what a tool's part has besides its input, as its callProviderMetadata, or nil.
func toolMetadata(tool event.ToolStarted) json.RawMessage {
	if tool.ParentID == "" && tool.Diff == "" {
		return nil
	}
	type fields struct {
		ParentID string `json:"parent_id,omitempty"`
		Diff     string `json:"diff,omitempty"`
	}
	return encode(map[string]fields{"berth": {tool.ParentID, tool.Diff}})
}

// overhear shows a subagent's text or reasoning as a data part, which no client takes for the answer.
func (t *translator) overhear(kind, parentID, text string) {
	t.endText()
	t.step()
	t.fixed, t.draft = true, nil
	t.emit(chunk{Type: "data-subagent", Data: map[string]string{"type": kind, "parent_id": parentID, "text": text}})
}

// setContext gives an answer the context that a later compaction has left, since that has no message of its own.
func (m *message) setContext(left event.Context) {
	var meta metadata
	if json.Unmarshal(m.Metadata, &meta) == nil {
		meta.Context = left
		m.Metadata = encode(meta)
	}
}
