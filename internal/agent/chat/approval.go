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
	_, err := t.calls.Load().Post(q, func(a event.CallAnswered) {
		switch {
		case *a.Approved:
			decide("")
		case a.Reason != "":
			decide(a.Error)
		default:
			decide(strings.TrimSpace(fmt.Sprintf("The user denied this %s, so it was not carried out. %s", tool.Kind, a.Error)))
		}
	})
	if err != nil {
		decide("Approval could not be asked for. " + err.Error())
	}
}
