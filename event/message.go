package event

// WhenBusy says what becomes of a message that finds a turn running.
type WhenBusy string

// The choices for a message.
const (
	Queue     WhenBusy = "queue"     // It gets a turn of its own, after the messages before it.
	Steer     WhenBusy = "steer"     // It joins the running turn.
	Interrupt WhenBusy = "interrupt" // It cancels the running turn, and goes ahead of the queue.
	Reject    WhenBusy = "reject"    // It is refused.
)

// MessageAccepted says that a message is stored, and waits for the agent. It may come between turns. The wait ends with
// one [TurnStarted] that has its id, one [MessageDelivered] that is steered, or one [MessageWithdrawn].
type MessageAccepted struct {
	ID       string   `json:"id"`
	Message  string   `json:"message"`
	Files    []string `json:"files,omitempty"` // the names or paths of those that came with it
	WhenBusy WhenBusy `json:"when_busy" enum:"queue,steer,interrupt,reject"`
}

// MessageDelivered says that the agent has got an accepted message.
type MessageDelivered struct {
	ID string `json:"id"`
	// Steered says that the message has joined a turn that another began. Only then are Message and Files set, as in [TurnStarted].
	Steered bool     `json:"steered,omitempty"`
	Message string   `json:"message,omitempty"`
	Files   []string `json:"files,omitempty"`
}

// MessageWithdrawn says that the agent will never get an accepted message. It may come between turns.
type MessageWithdrawn struct {
	ID string `json:"id"`
	// Error is why the message could not begin a turn. It is nil if a client withdrew it, or if it waits in the chat that this one was forked from.
	Error *Failure `json:"error,omitempty"`
}

// Type implements [Data].
func (MessageAccepted) Type() string { return "message.accepted" }

// Type implements [Data].
func (MessageDelivered) Type() string { return "message.delivered" }

// Type implements [Data].
func (MessageWithdrawn) Type() string { return "message.withdrawn" }
