package event

import "fmt"

// Action is what a rule does with all that it matches.
type Action string

// The actions. Where several rules match, the last of these wins.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// A Rule settles approvals ahead of time. It has exactly one of Command, Path and Tool.
type Rule struct {
	Action  Action `json:"action" toml:"action" enum:"allow,ask,deny" doc:"Deny beats ask, and ask beats allow."`
	Command string `json:"command,omitempty" toml:"command" doc:"The words of one command, such as npm test. A last * stands for any more."`
	Path    string `json:"path,omitempty" toml:"path" doc:"The files of an edit, such as src/** or *.pem."`
	Tool    string `json:"tool,omitempty" toml:"tool" doc:"The tools of an MCP server, such as crm.delete_*."`
}

// String describes the rule, as in: deny command "git push".
func (r Rule) String() string {
	switch {
	case r.Path != "":
		return fmt.Sprintf("%s path %q", r.Action, r.Path)
	case r.Tool != "":
		return fmt.Sprintf("%s tool %q", r.Action, r.Tool)
	}
	return fmt.Sprintf("%s command %q", r.Action, r.Command)
}

// Noun returns what to call one use of such a tool, in a sentence.
func (k ToolKind) Noun() string {
	if k == Command || k == Edit {
		return string(k)
	}
	return "tool call"
}

// ApprovalDecided says that the use of a tool was approved or denied with no
// call. With neither Rules nor Remembered, the chat's default approved it.
type ApprovalDecided struct {
	ToolID     string `json:"tool_id"`
	Approved   bool   `json:"approved"`
	Rules      []Rule `json:"rules,omitempty" doc:"Those that decided."`
	Remembered bool   `json:"remembered,omitempty" doc:"An earlier answer decided."`
	Error      string `json:"error,omitempty" doc:"Why it was denied, as the agent reads it."`
}

// Type implements [Data].
func (ApprovalDecided) Type() string { return "approval.decided" }
