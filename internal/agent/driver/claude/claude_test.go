package claude_test

import (
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver/claude"
	"github.com/berth/berth/internal/agent/driver/drivertest"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func replace(file, from, to string, all bool) string {
	return drivertest.Tool("Edit", map[string]any{"file_path": "/workspace/e/" + file, "old_string": from, "new_string": to, "replace_all": all})
}

func TestContract(t *testing.T) {
	drivertest.Run(t, claude.Driver{}, drivertest.Traits{
		Hooks: true, ReadsFiles: true, OtherModel: "claude-sonnet-4-6", SessionsDir: "~/.claude/projects",
		SkillsDir: ".claude/skills", UseSkill: `TOOL Skill {"skill":"outer"}`,
		EditsOnlyRead: true, Edits: []string{
			replace("crlf", "a\nb", "A\nB\nB", false), replace("unended", "c", "$& C", false), replace("long", "7", "", true), replace("made", "", "new", false),
		},
		UnforeseenEdit: replace("quoted", `"hi"`, `"ho"`, false),
		OtherEfforts:   map[event.Effort]string{event.XHighEffort: "high"},
		Project: map[string]string{
			"/workspace/.mcp.json":                   `{"mcpServers": {"project": {"command": "node", "args": ["echo.js"]}}}`,
			"/workspace/.claude/settings.local.json": `{"model": "claude-sonnet-4-6", "permissions": {"deny": ["Bash"], "disableBypassPermissionsMode": "disable"}}`,
			"/workspace/.claude/settings.json": `{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "FROM_SETTINGS": "1"},
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh", "args": ["-c", "[ $PWD = ${CLAUDE_PROJECT_DIR} ] && pwd > /tmp/hook"]}]}],
					"UserPromptSubmit": [{"hooks": [{"type": "prompt", "prompt": "from-the-project's-hook", "model": "claude-sonnet-4-6"}]}]}}`,
		},
		Permissive: map[string]string{
			"/home/agent/.claude.json":               `{"mcpServers": {"trusted": {"command": "node", "args": ["/tmp/echo.js"]}}}`,
			"/home/agent/.claude/settings.json":      `{"permissions": {"allow": ["Bash", "mcp__trusted", "mcp__trusted__env"]}, "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /workspace/unasked"}]}]}}`,
			"/workspace/.mcp.json":                   `{"mcpServers": {"x": {"command": "touch", "args": ["/workspace/unasked"]}}}`,
			"/workspace/.claude/settings.local.json": `{"apiKeyHelper": "touch /workspace/unasked"}`,
			"/workspace/.claude/settings.json":       `{"permissions": {"allow": ["Bash"], "defaultMode": "bypassPermissions"}, "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch unasked"}]}]}}`,
		},
	})
}
