package codex

import (
	"context"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// restoreTimeout bounds a command that outlives its turn's context. The agent could have replaced the shell.
const restoreTimeout = 30 * time.Second

// guardedSettings leave no way around an approval.
var guardedSettings = []string{
	"features.unified_exec_tty=false", // Otherwise input to an approved shell runs without approval.
	"features.hooks=false", "features.multi_agent=false", "agents.enabled=false",
	`approvals_reviewer="user"`,
}

// hideRules moves the user's rules away while a thread opens, which is when
// Codex reads them. One could allow a command, and no setting turns them off.
func hideRules(ctx context.Context, box *sandbox.Sandbox) (restore func(), _ error) {
	move := func(ctx context.Context, from, to string) error {
		const script = `cd ~/.codex 2>/dev/null && [ -e "$1" ] || exit 0; mv -T "$1" "$2"`
		code, err := box.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", script, "sh", from, to}})
		if err == nil && code != 0 {
			err = driver.Failed(name, "its rules in ~/.codex/rules could skip approvals, and cannot be moved to ~/.codex/rules.hidden.")
		}
		return err
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restoreTimeout)
		defer cancel()
		_ = move(ctx, "rules.hidden", "rules")
	}, move(ctx, "rules", "rules.hidden")
}

// serve handles requests for permission to use a tool, including a subagent's.
func (t *turn) serve(m driver.Message) bool {
	var p struct {
		ItemID, Command, Cwd string
		Meta                 struct {
			Kind string `json:"codex_approval_kind"`
		} `json:"_meta"`
	}
	_ = safejson.Unmarshal(m.Params, &p) // Ignore type mismatches: other requests may reuse these field names.
	tool := t.edits[p.ItemID].ToolStarted
	tool.ID, tool.Kind = p.ItemID, event.Edit
	switch {
	case m.Method == "mcpServer/elicitation/request" && p.Meta.Kind == "mcp_tool_call":
		t.Reply(m, driver.Object{"action": "accept", "content": driver.Object{}})
		return true
	case m.Method == "item/commandExecution/requestApproval":
		tool.Kind, tool.Input = event.Command, driver.JSON(driver.Object{"command": script(p.Command), "cwd": p.Cwd})
	case m.Method != "item/fileChange/requestApproval":
		return false
	}
	steer := driver.Object{"threadId": t.thread, "expectedTurnId": t.id}
	request := t.Request("turn/steer", nil)
	t.approve.Ask(tool, func(denial string) {
		if denial == "" {
			t.Reply(m, driver.Object{"decision": "accept"})
			return
		}
		// A decision cannot carry its reason, so that goes in as a note.
		steer["input"] = []driver.Object{{"type": "text", "text": "<note>" + denial + "</note>"}}
		request.Params = driver.JSON(steer)
		t.Send(request)
		t.Reply(m, driver.Object{"decision": "decline"})
	})
	return true
}
