package gemini

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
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
