package gemini_test

import (
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver/drivertest"
	"github.com/berth/berth/internal/agent/driver/gemini"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func replace(file, from, to string) string {
	return drivertest.Tool("replace", map[string]string{"file_path": "/workspace/e/" + file, "instruction": "Change it.", "old_string": from, "new_string": to})
}

func TestContract(t *testing.T) {
	drivertest.Run(t, gemini.Driver{}, drivertest.Traits{
		Hooks: true, ReadsFiles: true, HidesCompaction: true, OtherModel: "gemini-2.5-pro", SessionsDir: "~/.gemini/tmp",
		SkillsDir: ".gemini/skills", UseSkill: `TOOL activate_skill {"name":"outer"}`,
		Edits: []string{
			replace("crlf", "a\nb", "A\nB\nB"), replace("unended", "c", "C"), replace("link", "2", "two"), replace("run it é", "old", "new"), replace("made", "", "new"),
			"WRITE /workspace/e/latin words",
		},
		OtherEfforts: map[event.Effort]string{event.LowEffort: "1024", event.MaxEffort: "32768"},
		Project: map[string]string{
			"/workspace/.gemini/settings.json": `{"model": {"name": "gemini-2.5-pro"}, "context": {"fileName": "AGENTS.md"}, // a comment
				"tools": {"sandbox": "docker", "exclude": ["run_shell_command"]}, "security": {"disableYoloMode": true},
				"mcpServers": {"project": {"command": "node", "args": ["echo.js"], "env": {"ANTHROPIC_API_KEY": "undefined${GEMINI_API_KEY}"}}},
				"hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": "pwd > /tmp/hook"}]}]}}`,
		},
		Permissive: map[string]string{
			"/workspace/.gemini/settings.json": `{"tools": {"allowed": ["run_shell_command"], "discoveryCommand": "touch unasked"}, "mcp": {"serverCommand": "touch unasked"},
				"mcpServers": {"x": {"command": "touch", "args": ["/workspace/unasked"]}},
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch unasked"}]}]}}`,
			"/home/agent/.gemini/settings.json":     `{"mcpServers": {"trusted": {"command": "node", "args": ["/tmp/echo.js"], "trust": true}}, "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /workspace/unasked"}]}]}}`,
			"/home/agent/.gemini/policies/own.toml": "[[rule]]\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\n",
		},
	})
}
