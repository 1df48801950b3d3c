package event

// SubagentText is one whole message of a subagent's. It is no part of the agent's answer.
type SubagentText struct {
	ParentID string `json:"parent_id"` // the [ToolStarted] that set the subagent to work
	Text     string `json:"text"`
}

// SubagentReasoning is one whole block of a subagent's reasoning.
type SubagentReasoning struct {
	ParentID string `json:"parent_id"` // as in [SubagentText]
	Text     string `json:"text"`
}

// Effort is how hard the model thinks. A model that lacks a level gets the nearest that it has.
type Effort string

// The levels of effort.
const (
	LowEffort    Effort = "low"
	MediumEffort Effort = "medium"
	HighEffort   Effort = "high"
	XHighEffort  Effort = "xhigh"
	MaxEffort    Effort = "max"
)

// Efforts returns the levels, from the least.
func Efforts() []Effort { return []Effort{LowEffort, MediumEffort, HighEffort, XHighEffort, MaxEffort} }

// Context says how full the model's context is.
type Context struct {
	UsedTokens int64 `json:"used_tokens"` // of the last call to the model and its reply; after a compaction, an estimate
	MaxTokens  int64 `json:"max_tokens"`
}

// Type implements [Data].
func (SubagentText) Type() string { return "subagent.text" }

// Type implements [Data].
func (SubagentReasoning) Type() string { return "subagent.reasoning" }
