package codex

import (
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// planOf returns the to-do list of a turn/plan/updated.
func planOf(n notification) event.PlanUpdated {
	plan := event.PlanUpdated{Steps: make([]event.PlanStep, len(n.Plan))}
	for i, step := range n.Plan {
		plan.Steps[i] = driver.Step(step.Step, step.Status)
	}
	return plan
}
