package claude

import (
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
)

// planTool takes the whole to-do list at each use.
const planTool = "TodoWrite"

// takePlans reports each change of the main agent's to-do list, and returns the message's other blocks.
func (t *turn) takePlans(m message) []block {
	return slices.DeleteFunc(m.Message.Content, func(b block) bool {
		if b.Type == "tool_use" && b.Name == planTool && m.Parent == "" {
			var todos []struct{ Content, Status string }
			_ = safejson.Unmarshal(b.Input["todos"], &todos) // Claude Code refuses what is malformed.
			plan := event.PlanUpdated{Steps: make([]event.PlanStep, len(todos))}
			for i, todo := range todos {
				plan.Steps[i] = driver.Step(todo.Content, todo.Status)
			}
			t.plans[b.ID] = plan
			return true
		}
		plan, ok := t.plans[b.ToolUseID]
		if delete(t.plans, b.ToolUseID); ok && !b.IsError {
			t.emit(plan)
		}
		return ok
	})
}
