package claude

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
)

// permissions returns the arguments that say which tools there are, and which of them are asked about.
func permissions(opts driver.Options) []string {
	// Before a fetch it would ask Anthropic about the host, which no network policy expects.
	tools, settings := otherTools, driver.Object{"skipWebFetchPreflight": true}
	if !opts.NoShell {
		tools = slices.Concat(shellTools, tools)
	}
	tools = slices.DeleteFunc(slices.Clone(tools), func(tool string) bool {
		return tool == "WebFetch" && !opts.Web.Fetch || tool == "WebSearch" && !opts.Web.Search
	})
	if opts.RelayEnv == nil {
		settings["deniedMcpServers"] = []driver.Object{{"serverName": driver.BrowserServer}}
	}
	args := []string{"--dangerously-skip-permissions"}
	if opts.Guarded {
		args = []string{"--permission-mode=manual", "--permission-prompt-tool=stdio"}
		// Without the ask rules, Claude Code runs what it considers harmless, or the snapshot's settings allow.
		settings["permissions"] = driver.Object{"ask": append([]string{"mcp__*"}, shellTools...)}
		// Hooks and skills' commands never ask, so disable them.
		settings["disableAllHooks"], settings["disableSkillShellExecution"] = true, true
	}
	return append(args, "--tools="+strings.Join(tools, ","), "--settings="+string(driver.JSON(settings)))
}

// serve answers a control request. It refuses all but berth's own hooks, and requests for permission to use a tool.
func (t *turn) serve(m message) {
	respond := func(response driver.Object) {
		response["request_id"] = m.RequestID
		t.Send(driver.Object{"type": "control_response", "response": response})
	}
	r, e := m.Request, t.edits[m.Request.ToolUseID]
	switch {
	case e == nil:
	case r.Callback == afterEdit:
		t.editMade(e)
	default:
		t.startEdit(e)
	}
	if r.Subtype == "hook_callback" {
		respond(driver.Object{"subtype": "success", "response": driver.Object{}})
		return
	}
	if r.Subtype != "can_use_tool" {
		respond(driver.Object{"subtype": "error", "error": "berth does not support " + r.Subtype})
		t.emit(driver.Unsupported(name, r.Subtype))
		return
	}
	decide := func(denial string) {
		decision := driver.Object{"behavior": "allow", "updatedInput": r.Input}
		if denial != "" {
			decision = driver.Object{"behavior": "deny", "message": denial}
		}
		respond(driver.Object{"subtype": "success", "response": decision})
	}
	if slices.Contains(otherTools, r.Tool) {
		decide("")
		return
	}
	tool := block{ID: r.ToolUseID, Name: r.Tool, Input: maps.Clone(r.Input)}.started()
	if e != nil {
		tool.Diff = e.Diff
	}
	t.approve.Ask(tool, decide)
}
