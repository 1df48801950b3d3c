package gemini

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// effortPath is the file from which the preloaded script reads the effort of each call to the model.
const effortPath = sandbox.RunDir + "/gemini/effort"

func (s *session) setEffort(ctx context.Context, effort event.Effort) error {
	if s.effort != nil && *s.effort == effort {
		return nil
	}
	s.effort = nil
	err := s.box.WriteFile(ctx, effortPath, strings.NewReader(string(effort)), 0)
	if err == nil {
		s.effort = &effort
	}
	return err
}

// noteSubagent handles the preloaded script's report of a subagent's work. The agent runs one tool at a time, so that one has started it.
func (t *turn) noteSubagent(params json.RawMessage) {
	var report struct {
		Text, Thought, Answer string
		Tool                  *update
		ExitCode              *int
	}
	if safejson.Unmarshal(params, &report) != nil || t.current == "" {
		return
	}
	switch {
	case report.Text != "":
		t.emit(event.SubagentText{ParentID: t.current, Text: report.Text})
	case report.Thought != "":
		t.emit(event.SubagentReasoning{ParentID: t.current, Text: report.Thought})
	case report.Answer != "":
		t.answer = report.Answer
	case report.Tool != nil:
		t.exit.Code = report.ExitCode
		t.useTool(*report.Tool, t.current)
	}
}
