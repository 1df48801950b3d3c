package driver

import "github.com/berth/berth/event"

// Step returns an item of a CLI's own to-do list. A status that is not known counts as pending.
func Step(text, status string) event.PlanStep {
	switch status {
	case "in_progress", "inProgress":
		return event.PlanStep{Text: text, Status: event.StepInProgress}
	case "completed":
		return event.PlanStep{Text: text, Status: event.StepCompleted}
	}
	return event.PlanStep{Text: text, Status: event.StepPending}
}
