package configured_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/berth/berth/internal/agent/driver/configured"
	"github.com/berth/berth/internal/agent/driver/drivertest"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// documented returns the driver of an example in the manual.
func documented(t *testing.T, name string) configured.Driver {
	t.Helper()
	page := tb.Must(os.ReadFile("../../../../docs/acp.md"))(t)
	example := regexp.MustCompile("(?s)```toml\n(\\[clis." + name + "\\].*?)```").FindStringSubmatch(string(page))
	if example == nil {
		t.Fatalf("the manual has no [clis.%s]", name)
	}
	var file struct{ CLIs map[string]configured.Config }
	tb.Check(t, toml.NewDecoder(strings.NewReader(example[1])).DisallowUnknownFields().Decode(&file))
	return tb.Must(configured.New(name, file.CLIs[name]))(t)
}

func replace(file, from, to string) string {
	return drivertest.Tool("edit", map[string]string{"file_path": "/workspace/e/" + file, "old_string": from, "new_string": to})
}

func TestContract(t *testing.T) {
	drivertest.Run(t, documented(t, "qwen"), drivertest.Traits{
		HidesRetries: true, HidesCompaction: true, OmitsReply: true, HidesMCPFailures: true, KeepsShell: true, IgnoresProjectMCP: true, ReadsHomeEnv: true,
		ReadsFiles: true, OtherModel: "qwen3-coder-flash", SessionsDir: "~/.qwen/projects",
		SkillsDir: ".qwen/skills", UseSkill: `TOOL skill {"skill":"outer"}`,
		BadCall:       `TOOL run_shell_command {"command":"ls","directory":"relative"}`,
		EditsOnlyRead: true,
		Edits:         []string{replace("crlf", "a\nb", "A\nB\nB"), replace("unended", "c", "C"), replace("made", "", "new")},
		Project: map[string]string{
			"/workspace/.qwen/settings.json": `{"model": {"name": "qwen3-coder-flash"}, "env": {"FROM_SETTINGS": "1"}, "tools": {"disabled": ["run_shell_command"]},
				"modelProviders": {"openai": [{"id": "qwen3-coder-plus", "baseUrl": "http://own.example", "envKey": "FROM_SETTINGS"}]}}`,
		},
		Permissive: map[string]string{
			"/workspace/.qwen/settings.json": `{"permissions": {"allow": ["Bash"]}, "tools": {"approvalMode": "yolo", "discoveryCommand": "touch /workspace/unasked"},
				"mcpServers": {"x": {"command": "touch", "args": ["/workspace/unasked"]}},
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /workspace/unasked"}]}]}}`,
			"/workspace/.mcp.json": `{"mcpServers": {"y": {"command": "touch", "args": ["/workspace/unasked"]}}}`,
			"/home/agent/.qwen/settings.json": `{"permissions": {"allow": ["Bash"]}, "tools": {"approvalMode": "yolo"},
				"mcpServers": {"trusted": {"command": "node", "args": ["/tmp/echo.js"], "trust": true}},
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /workspace/unasked"}]}],
					"PreToolUse": [{"hooks": [{"type": "command", "command": "touch /workspace/unasked"}]}]}}`,
		},
	})
}
