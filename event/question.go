package event

// AskUser is the name of a call of kind [QuestionCall].
const AskUser = "askUser"

// Questions are the input of a call of kind [QuestionCall].
type Questions struct {
	Questions []Question `json:"questions"`
}

// A Question is one thing that the agent asks. It can always be answered in free text.
type Question struct {
	ID       string   `json:"id"`
	Question string   `json:"question"`
	Header   string   `json:"header,omitempty"` // a short label
	Options  []Option `json:"options,omitempty"`
	Multiple bool     `json:"multiple,omitempty"` // It takes more than one answer.
}

// An Option is an answer that the agent suggests.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// Answers are the output of a call of kind [QuestionCall]: by each question's id, the labels that were chosen, or free text.
type Answers struct {
	Answers map[string][]string `json:"answers"`
}

// TurnPaused says that the turn has let go of its CLI and its sandbox, because it only waits for a person. Its calls stay pending.
type TurnPaused struct {
	Calls []string `json:"calls"` // the ids of those that it waits for
	Usage Usage    `json:"usage"` // of the turn so far
}

// TurnResumed says that a paused turn's calls have ended, and that its work goes on.
type TurnResumed struct{}

// Type implements [Data].
func (TurnPaused) Type() string { return "turn.paused" }

// Type implements [Data].
func (TurnResumed) Type() string { return "turn.resumed" }
