package aisdk

import (
	"context"
	"encoding/json"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/storage/db"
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

// noteCompaction gives the last of messages the context that a compaction has left, since that has no message of its own.
func (s *server) noteCompaction(ctx context.Context, turn db.Turn, messages []message) error {
	for e, err := range eventlog.Decode(s.Chats.Log().FollowTurn(ctx, turn, 0)) {
		if err != nil {
			return err
		}
		var m metadata
		if finished, ok := e.Data.(event.TurnFinished); ok && len(messages) > 0 && json.Unmarshal(messages[len(messages)-1].Metadata, &m) == nil {
			m.Context = finished.Context
			messages[len(messages)-1].Metadata = encode(m)
		}
	}
	return nil
}
