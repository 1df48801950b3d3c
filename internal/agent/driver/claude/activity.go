package claude

import (
	"cmp"
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// setEffort gives the session an effort, or with none, what it would have without berth. Claude Code fits it to the model.
func (s *session) setEffort(ctx context.Context, effort event.Effort) error {
	if effort == s.effort {
		return nil
	}
	settings := driver.Object{"effortLevel": nil}
	if effort != "" {
		settings["effortLevel"] = effort
	}
	err := s.call(ctx, driver.Object{"subtype": "apply_flag_settings", "settings": settings}, new(struct{}))
	if err == nil {
		s.effort = effort
	}
	return err
}

// afterCompact returns the tokens that a compaction has left in the context. Claude Code calls the command a success even if it made none.
func (t *turn) afterCompact() (driver.Count, error) {
	if !t.compacted {
		return 0, driver.Failed(name, cmp.Or(t.compactError, "it did not compact the conversation."))
	}
	var usage struct{ TotalTokens driver.Count }
	err := t.call(t.ctx, driver.Object{"subtype": "get_context_usage"}, &usage)
	return usage.TotalTokens, err
}

// overhear emits a subagent's text and reasoning, which come only as whole blocks.
func (t *turn) overhear(m message) {
	for _, b := range m.Message.Content {
		if b.Type == "text" && b.Text != "" {
			t.emit(event.SubagentText{ParentID: m.Parent, Text: b.Text})
		} else if b.Thinking != "" {
			t.emit(event.SubagentReasoning{ParentID: m.Parent, Text: b.Thinking})
		}
	}
}
