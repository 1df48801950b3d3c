package eventlog

import (
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
)

// openWork holds the tools and calls of a turn that have begun and not ended.
type openWork struct {
	tools []string
	calls []event.CallRequested
}

// admit tracks an event, and reports whether it is valid. Duplicate starts, and output or ends of unknown tools, are not.
func (o *openWork) admit(data event.Data) bool {
	switch d := data.(type) {
	case event.ToolStarted:
		if slices.Contains(o.tools, d.ID) {
			return false
		}
		o.tools = append(o.tools, d.ID)
	case event.ToolOutput:
		return d.Text != "" && slices.Contains(o.tools, d.ID)
	case event.ToolFinished:
		i := slices.Index(o.tools, d.ID)
		if i < 0 {
			return false
		}
		o.tools = slices.Delete(o.tools, i, i+1)
	case event.CallRequested:
		o.calls = append(o.calls, d)
	case event.CallAnswered:
		o.calls = slices.DeleteFunc(o.calls, func(c event.CallRequested) bool { return c.ID == d.ID })
	}
	return true
}

// close returns the events that end all that is open when a turn finishes.
func (o *openWork) close(finished event.TurnFinished) (closing []event.Data) {
	reason := event.TurnEnded
	if finished.Error != nil {
		reason = call.ReasonFor(finished.Error.Code)
	}
	for _, c := range o.calls {
		closing = append(closing, call.Unanswered(c, reason))
	}
	for _, id := range o.tools {
		// Codex can end a turn, and leave a command such as a server running.
		tool := event.ToolFinished{ID: id, Output: "Still running when the turn ended."}
		if finished.Status != event.Completed {
			tool.Output, tool.IsError = "The turn ended before this finished.", true
		}
		closing = append(closing, tool)
	}
	return closing
}
