package acp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/edit"
	"github.com/berth/berth/internal/base/safejson"
)

// harmless are the kinds of tool that berth's approvals do not cover.
var harmless = []string{"read", "search", "think", "fetch"}

type permissionOption struct{ OptionID, Kind string }

// outcome selects the option of a kind. Those that last are never used, since berth must be asked each time.
func outcome(options []permissionOption, kind string) driver.Object {
	if i := slices.IndexFunc(options, func(o permissionOption) bool { return o.Kind == kind }); i >= 0 {
		return driver.Object{"outcome": driver.Object{"outcome": "selected", "optionId": options[i].OptionID}}
	}
	return driver.Object{"outcome": driver.Object{"outcome": "cancelled"}}
}

// permit handles a request for permission to use a tool.
func (t *Turn) permit(m driver.Message) bool {
	var p struct {
		ToolCall Update
		Options  []permissionOption
	}
	if safejson.Unmarshal(m.Params, &p) != nil {
		return false
	}
	if p.ToolCall.SessionUpdate = Permission; t.quirks.Update != nil {
		t.quirks.Update(&p.ToolCall)
	}
	c := t.merge(p.ToolCall, p.ToolCall.customs().ParentToolCallID)
	c.asked, c.ran = true, false
	c.denial.Store(nil)
	if t.kind(c) == event.Edit {
		t.foresee(c)
	}
	t.start(c)
	if t.account(c); t.interrupted || t.fatal != nil {
		t.s.Reply(m, outcome(nil, ""))
		return true
	}
	decide := func(denial string) {
		if c.denial.Store(&denial); denial != "" {
			t.deniedAt.Store(new(t.modelCalls()))
		}
		switch {
		case denial == "":
			t.s.Reply(m, outcome(p.Options, "allow_once"))
		case t.quirks.Denial != nil:
			t.Send(driver.Object{"jsonrpc": "2.0", "id": m.ID, "error": t.quirks.Denial(denial)})
		case t.ctx.Err() != nil:
			t.s.Reply(m, outcome(nil, ""))
		default:
			t.s.Reply(m, outcome(p.Options, "reject_once"))
		}
	}
	if tool := t.describe(c); tool.Kind == event.OtherTool && c.Kind != Unavailable && (!t.s.opts.Guarded || slices.Contains(harmless, c.Kind)) {
		decide("")
	} else {
		t.approve.Ask(tool, decide)
	}
	return true
}

// Unavailable is not the protocol's. It is the kind that a quirk gives a call which is to be denied whatever the chat allows.
const Unavailable = "unavailable"

// noteDenial returns why a call was denied, or "", and keeps that for the model unless the agent has taken it.
func (t *Turn) noteDenial(c *call) string {
	denial := c.denial.Load()
	if denial == nil || *denial == "" {
		return ""
	}
	if t.quirks.Denial == nil && t.ctx.Err() == nil {
		t.s.untold = append(t.s.untold, fmt.Sprintf("Your call %.200q was denied. %s", cmp.Or(c.Title, c.Name), *denial))
	}
	return *denial
}

// atDenial reports whether the model has not been called since a denial. An agent's text is no sign of that, since it may be its own.
func (t *Turn) atDenial() bool {
	at := t.deniedAt.Load()
	return at != nil && *at == t.modelCalls()
}

// takeDenials returns a note for the model with the reasons that it has not been given.
func (s *Session) takeDenials(more string) string {
	note := "<note>" + strings.TrimSpace(strings.Join(s.untold, "\n")+"\n"+more) + "</note>"
	s.untold = nil
	return note
}

// hasRun reports whether a call that has no approval must be taken to have run.
func (t *Turn) hasRun(c *call) bool {
	exited, doubtful := c.exit().code() != nil, !t.s.agent.AlwaysAsks && !t.interrupted && t.ctx.Err() == nil
	switch denied := c.denial.Load() != nil; {
	case denied && t.kind(c) == event.Edit && c.edit.Files != nil:
		return doubtful && c.Status == Completed && edit.Made(t.ctx, t.s.box, c.edit.Files...) != ""
	case denied:
		return exited || doubtful && c.Status == Completed
	case c.asked: // Otherwise it has given up waiting.
		return c.Status == Completed
	case c.Status == Completed || c.ran || exited:
		return true
	}
	// It has failed. Agents drop the calls that follow a denied one, and give no command for one that they refuse.
	return doubtful && !t.atDenial() && t.kind(c) == event.Command && c.command() != ""
}

// checkAsked ends the turn if a call that has run needed an approval, and has none. The protocol leaves it to the agent whether to ask.
func (t *Turn) checkAsked(c *call) {
	if !t.s.opts.Guarded || c.approved() || t.kind(c) == event.OtherTool || t.fatal != nil || !t.hasRun(c) {
		return
	}
	tool := t.describe(c)
	if !c.asked && tool.Kind == event.MCP { // Few chats have a rule about one, so most may run.
		t.approve.Ask(tool, func(denial string) { c.denial.Store(&denial) })
		if denial := c.denial.Swap(nil); denial != nil && *denial == "" {
			return
		}
	}
	t.fatal = driver.Failed(t.s.agent.Name, fmt.Sprintf("it carried out the %s %.200q without approval, so it was stopped. "+
		"For a chat with approvals it must be configured to ask before each one.", tool.Kind.Noun(), cmp.Or(c.command(), c.Title, tool.Name)))
}
