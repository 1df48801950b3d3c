package gemini

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

const policyPath = sandbox.RunDir + "/gemini/policy.toml"

// guard writes the policy, and turns off in the system settings what would get around it.
func guard(ctx context.Context, box *sandbox.Sandbox, opts driver.Options, settings driver.Object) error {
	// Hooks run without approval, and a subagent cannot request any.
	settings["hooksConfig"], settings["experimental"].(driver.Object)["enableAgents"] = driver.Object{"enabled": false}, false
	return box.WriteFile(ctx, policyPath, strings.NewReader(policy(opts)), 0o644)
}

// policy returns admin rules, which override those of the snapshot and the workspace. Without argsPattern,
// Gemini CLI runs the commands that it considers harmless.
func policy(opts driver.Options) string {
	decision := "ask_user"
	if opts.NoShell {
		decision = "deny"
	}
	return fmt.Sprintf(`[[rule]]
toolName = "run_shell_command"
argsPattern = "command"
decision = %[1]q
priority = 999

[[rule]]
toolName = ["run_shell_command", "write_file", "replace"]
decision = %[1]q
priority = 998

[[rule]]
toolName = "mcp_*"
decision = "ask_user"
priority = 998
`, decision)
}

// commandDir finds the directory in Gemini CLI's note on a command that has one of its own.
var commandDir = regexp.MustCompile(`(?s)^\[in (.*?)\]( \(.*\))?( \[background\])?$`)

// toApprove describes a tool call with all that a decision needs.
func (t *turn) toApprove(u update) event.ToolStarted {
	tool := u.started(t.mcp.Servers)
	if mcp := u.Meta.CLI.MCP; mcp.Server != "" { // The call's id has these names only in a form that can be cut short.
		tool.Kind, tool.Name = event.MCP, mcp.Server+"."+mcp.Tool
		tool.Input, t.arguments = t.arguments, nil
	}
	var notes []struct{ Content struct{ Text string } }
	if tool.Kind == event.Command && safejson.Unmarshal(u.Content, &notes) == nil && len(notes) > 0 {
		if dir := commandDir.FindStringSubmatch(notes[0].Content.Text); dir != nil {
			tool.Input = driver.JSON(driver.Object{"command": u.Title, "cwd": dir[1]})
		}
	}
	return tool
}

// serve handles requests for permission to use a tool.
func (t *turn) serve(m driver.Message) bool {
	var p struct {
		ToolCall update
		Options  []struct{ OptionID, Kind string }
	}
	if m.Method != "session/request_permission" || safejson.Unmarshal(m.Params, &p) != nil {
		return false
	}
	allow := driver.Object{"outcome": "cancelled"} // unless there is an allow_once option
	for _, option := range p.Options {
		if option.Kind == "allow_once" {
			allow = driver.Object{"outcome": "selected", "optionId": option.OptionID}
		}
	}
	tool := t.toApprove(p.ToolCall)
	if e := t.edits[tool.ID]; e != nil {
		tool.Diff = t.proposedDiff(p.ToolCall)
		t.startEdit(e, tool.Diff)
	}
	t.approve.Ask(tool, func(denial string) {
		if denial == "" {
			t.Reply(m, driver.Object{"outcome": allow})
			return
		}
		// A rejection cannot carry its reason. An error reaches the model, if it is a string.
		t.Send(driver.Object{"jsonrpc": "2.0", "id": m.ID, "error": denial})
	})
	return true
}
