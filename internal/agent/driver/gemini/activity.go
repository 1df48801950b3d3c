package gemini

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/acp"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// effortPath is the file from which the preloaded script reads the effort of each call to the model.
const effortPath = sandbox.RunDir + "/gemini/effort"

func (q *quirks) setEffort(ctx context.Context, effort event.Effort) error {
	if q.effort != nil && *q.effort == effort {
		return nil
	}
	q.effort = nil
	err := q.box.WriteFile(ctx, effortPath, strings.NewReader(string(effort)), 0)
	if err == nil {
		q.effort = &effort
	}
	return err
}

// noteSubagent handles the preloaded script's report of a subagent's work. The agent runs one tool at a time, so that one has started it.
func (t *turn) noteSubagent(params json.RawMessage) {
	var report struct {
		Text, Thought, Answer string
		Tool                  *acp.Update
		ExitCode              *int
	}
	if safejson.Unmarshal(params, &report) != nil || t.current == "" {
		return
	}
	switch {
	case report.Text != "":
		t.Emit(event.SubagentText{ParentID: t.current, Text: report.Text})
	case report.Thought != "":
		t.Emit(event.SubagentReasoning{ParentID: t.current, Text: report.Thought})
	case report.Answer != "":
		t.answer = report.Answer
	case report.Tool != nil:
		t.exit.Code = report.ExitCode
		report.Tool.SessionUpdate, report.Tool.Meta = acp.ToolCallUpdate, driver.JSON(driver.Object{"parentToolCallId": t.current})
		t.describe(report.Tool)
		t.Apply(*report.Tool)
	}
}
