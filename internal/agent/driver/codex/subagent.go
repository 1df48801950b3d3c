package codex

import (
	"cmp"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/ident"
)

// A subagent is a thread that works beside the agent's. Codex ends the call that gives it a task at once. In
// berth's events that call stays open until the task is done, and so does the turn.
type subagent struct {
	call   string // the tool that is open for its task; empty while it is idle
	turn   string // Codex's id for that task, once it is known
	answer string

	// message is the latest call that has told it something, which may turn out to be a task.
	message event.ToolStarted
	stopped bool // It has been interrupted.
}

func (t *turn) subagent(thread string) *subagent {
	if t.subagents[thread] == nil {
		t.subagents[thread] = &subagent{message: event.ToolStarted{ID: ident.New("task"), Name: "followup_task", Kind: event.OtherTool}}
	}
	return t.subagents[thread]
}

// emitAside emits a subagent's event. It waits for the end of a block that the agent is streaming, which it would split.
func (t *turn) emitAside(data event.Data) {
	t.aside = append(t.aside, data)
	if len(t.open) == 0 {
		t.flushAside()
	}
}

func (t *turn) flushAside() {
	for _, data := range t.aside {
		t.emit(data)
	}
	t.aside = nil
}

// delegate handles a completed item by which a thread addresses a subagent, and reports whether the item's tool is to stay open.
// Newer models have subAgentActivity items for that, and older ones collabAgentToolCall.
func (t *turn) delegate(it item, parent string) bool {
	switch {
	case it.Type == "subAgentActivity" && it.AgentThreadID != t.thread && (it.Kind == "started" || it.Kind == "interacted"):
		sub := t.subagent(it.AgentThreadID)
		sub.message.ID, sub.message.ParentID, sub.message.Input = it.ID, parent, driver.JSON(driver.Object{"description": it.AgentPath})
		if it.Kind == "started" {
			sub.message.Name = "spawn_agent"
			t.openTask(sub)
		}
	case it.Type == "collabAgentToolCall" && (it.Tool == "spawnAgent" || it.Tool == "sendInput") && it.Status == "completed" && len(it.ReceiverThreadIDs) == 1:
		sub := t.subagent(it.ReceiverThreadIDs[0])
		sub.call = cmp.Or(sub.call, it.ID)
		return sub.call == it.ID
	}
	return false
}

// openTask starts the tool for a subagent's task, unless there is one.
func (t *turn) openTask(sub *subagent) {
	if sub.call == "" {
		sub.call = sub.message.ID
		t.emitAside(sub.message)
		sub.message.ID, sub.message.Name = ident.New("task"), "followup_task"
	}
}

// handleSubagent handles a notification of any thread but the agent's.
func (t *turn) handleSubagent(method string, n notification) {
	if method == "turn/started" {
		if t.subagent(n.ThreadID).turn = n.Turn.ID; t.interrupted || t.failure != nil {
			t.stopSubagents()
		}
	}
	sub := t.subagents[n.ThreadID]
	if sub == nil {
		return
	}
	switch it := parseItem(n.Item); method {
	case "item/started":
		if it.Type != "userMessage" && it.Kind != "completed" { // These two can come before its task's call, and after its end.
			t.openTask(sub)
		}
		t.startTool(it, sub.call, t.emitAside)
	case "item/commandExecution/outputDelta":
		t.emitAside(event.ToolOutput{ID: n.ItemID, Text: n.Delta})
	case "item/completed":
		t.completeFor(sub, it)
	case "turn/completed", "thread/closed":
		if sub.turn != "" {
			t.openTask(sub)
		}
		if end := (event.ToolFinished{ID: sub.call, Output: sub.answer, IsError: n.Turn.Status != "completed"}); sub.call != "" {
			if end.IsError {
				end.Output = cmp.Or(n.Turn.Error.Message, "The subagent was stopped.")
			}
			t.emitAside(end)
		}
		sub.call, sub.turn, sub.answer = "", "", ""
	}
}

func (t *turn) completeFor(sub *subagent, it item) {
	switch thought := strings.Join(it.Summary, "\n\n"); {
	case it.Type == "agentMessage" && it.Text != "":
		sub.answer = it.Text
		t.emitAside(event.SubagentText{ParentID: sub.call, Text: it.Text})
	case it.Type == "reasoning" && thought != "":
		t.emitAside(event.SubagentReasoning{ParentID: sub.call, Text: thought})
	default:
		t.finishTool(it, sub.call, t.emitAside)
	}
}

func (t *turn) subagentsWork() bool {
	for _, sub := range t.subagents {
		if sub.call != "" || sub.turn != "" {
			return true
		}
	}
	return false
}

// stopSubagents interrupts those that are at work, which the agent's own end does not.
func (t *turn) stopSubagents() {
	for thread, sub := range t.subagents {
		if sub.turn != "" {
			sub.stopped = true
			t.Send(t.Request("turn/interrupt", driver.Object{"threadId": thread, "turnId": sub.turn}))
		}
	}
}
