package event

import (
	"encoding/json"
	"time"
)

// CallKind says what a call wants from the client.
type CallKind string

// The kinds of call.
const (
	ToolCall CallKind = "tool"     // Run the tool Name there, and answer with its output or error.
	Approval CallKind = "approval" // Say whether the agent may run a command, make an edit or use an MCP tool.
	// QuestionCall has [Questions] for a person. Answer with [Answers] as the output, or with an error to decline.
	QuestionCall CallKind = "question"
)

// ForPerson reports whether a person answers calls of this kind, which may take days.
func (k CallKind) ForPerson() bool { return k == Approval || k == QuestionCall }

// The names of the browser's tools.
const (
	GetFormSnapshot    = "getFormSnapshot"
	ExecuteFormActions = "executeFormActions"
)

// CallRequested is a question that waits for the client. Exactly one
// [CallAnswered] with the same ID follows in the same turn.
type CallRequested struct {
	ID   string   `json:"id"`
	Kind CallKind `json:"kind" enum:"tool,approval,question"`
	// Name is the tool's. For an approval it is "command", "edit" or "mcp", whatever the CLI.
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`          // always an object; for a command or an edit, as in [ToolStarted]
	Diff  string          `json:"diff,omitempty"` // of an edit that waits for approval, as in [ToolStarted]
	// ToolID is the [ToolStarted] that an approval holds up.
	ToolID    string    `json:"tool_id,omitempty"`
	ExpiresAt time.Time `json:"expires_at"`

	Rules []Rule   `json:"rules,omitempty" doc:"Of an approval: the ask rules that match, and the ask and deny rules that might."`
	Paths []string `json:"paths,omitempty" doc:"Of an edit: the files that need the answer, with those that links lead to."`
}

// An Answer is a client's reply to a call: Output or Error for a tool or a question, and
// Approved for an approval.
type Answer struct {
	Output   json.RawMessage `json:"output,omitempty" doc:"What the tool returned: any JSON."`
	Error    string          `json:"error,omitempty" doc:"Why the tool failed, or the approval was denied. The agent reads it."`
	Approved *bool           `json:"approved,omitempty"`
	Remember bool            `json:"remember,omitempty" doc:"With approved: and the same again in this chat."`
}

// Reason is why a call ended with no answer from a client.
type Reason string

// The reasons.
const (
	Expired       Reason = "expired"
	CallCancelled Reason = "cancelled" // with its turn, or by the CLI
	ServerStopped Reason = "server_stopped"
	TurnEnded     Reason = "turn_ended"
)

// CallAnswered is the end of a call.
type CallAnswered struct {
	ID string `json:"id"`
	Answer
	// Reason is set if no client answered. Error then says the same in words.
	Reason Reason `json:"reason,omitempty" enum:"expired,cancelled,server_stopped,turn_ended"`
}

// Type implements [Data].
func (CallRequested) Type() string { return "call.requested" }

// Type implements [Data].
func (CallAnswered) Type() string { return "call.answered" }
