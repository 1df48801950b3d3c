package event

// Mode is how the agent works in one turn. The zero value is [DefaultMode].
type Mode string

// The modes.
const (
	DefaultMode Mode = "default"
	PlanMode    Mode = "plan" // The agent reads and plans, and cannot change a file.
)

// PlanUpdated is the agent's whole to-do list. It replaces the one before, and may be empty.
type PlanUpdated struct {
	Steps []PlanStep `json:"steps"`
}

// A PlanStep is one item of a to-do list.
type PlanStep struct {
	Text   string     `json:"text"`
	Status StepStatus `json:"status" enum:"pending,in_progress,completed"`
}

// StepStatus is how far a [PlanStep] has come.
type StepStatus string

// The states of a step.
const (
	StepPending    StepStatus = "pending"
	StepInProgress StepStatus = "in_progress"
	StepCompleted  StepStatus = "completed"
)

// Type implements [Data].
func (PlanUpdated) Type() string { return "plan.updated" }
