package chat

import (
	"fmt"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
)

// approve is the turn's [driver.Approver].
func (t *turn) approve(tool event.ToolStarted, decide func(denial string)) {
	if t.chat.Settings.Tools.NoShell {
		decide("This agent cannot run commands or edit files.")
		return
	}
	q := call.Question{CallRequested: event.CallRequested{Kind: event.Approval, Name: string(tool.Kind), Input: tool.Input, Diff: tool.Diff, ToolID: tool.ID}}
	t.askApproval(q, func(a event.CallAnswered) { decide(denial(string(tool.Kind), a)) })
}

// denial returns what the agent is told of an approval's end, or "" if it was granted.
func denial(name string, a event.CallAnswered) string {
	switch {
	case *a.Approved:
		return ""
	case a.Reason != "":
		return a.Error
	}
	return strings.TrimSpace(fmt.Sprintf("The user denied this %s, so it was not carried out. %s", name, a.Error))
}
