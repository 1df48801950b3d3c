package claude

import (
	"context"
	"maps"
	"strings"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/sandbox"
)

const (
	// projectRoot is where Claude Code looks for the project's settings, in place
	// of the workspace. It still reads the project's instructions from there.
	projectRoot = sandbox.RunDir + "/claude/project"
	// prefixPath is a script through which it runs each command, hook and MCP server.
	prefixPath = sandbox.RunDir + "/claude/prefix"
)

// linkProject leaves in projectRoot what counts of the project's own: its skills, subagents, MCP servers
// and hooks. Each of those can run a command unasked, so with approvals there are none.
func linkProject(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) error {
	script := `rm -rf "$1"; mkdir -p "$1/.claude"`
	if !opts.Guarded {
		script += `; ln -s "$2/.mcp.json" "$1"; ln -s "$2/.claude/skills" "$2/.claude/agents" "$2/.claude/commands" "$1/.claude"`
	}
	code, err := box.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-ec", script, "sh", projectRoot, sandbox.Workspace}, Stderr: opts.Diagnostics})
	if err == nil && code != 0 {
		err = driver.Failed(name, projectRoot+" cannot be made.")
	}
	for _, file := range []string{"/.claude/settings.json", "/.claude/settings.local.json"} {
		if err != nil || opts.Guarded {
			break
		}
		if kept := driver.Pick(driver.MCPConfig{Path: sandbox.Workspace + file}.Settings(ctx, box), "hooks", "disabledMcpjsonServers"); len(kept) > 0 {
			err = box.WriteFile(ctx, projectRoot+file, strings.NewReader(string(driver.JSON(kept))), 0)
		}
	}
	return err
}

// installPrefix writes the script, which gives the CLI's children the workspace and the variables
// that they would have without berth. It returns berth's variables.
func installPrefix(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (map[string]string, error) {
	vars := maps.Clone(env)
	vars["CLAUDE_CODE_SHELL_PREFIX"], vars["MCP_TOOL_TIMEOUT"] = prefixPath, driver.Millis(opts.MCPTimeout())
	for _, name := range []string{"MCP_TIMEOUT", "MCP_CONNECT_TIMEOUT_MS", "CLAUDE_CODE_MCP_STARTUP_WAIT_MS"} {
		vars[name] = driver.Millis(opts.MCPWait())
	}
	script := "#!/bin/sh\n"
	for _, override := range driver.Overrides(box, opts, vars) {
		script += override.Undo()
	}
	script += driver.Override{Name: "CLAUDE_PROJECT_DIR", Value: projectRoot, Original: new(sandbox.Workspace)}.Undo() +
		`[ "$PWD" != ` + projectRoot + ` ] || cd ` + sandbox.Workspace + "\n" +
		`exec "$(command -v bash || echo sh)" -c "$1"` + "\n"
	return vars, box.WriteFile(ctx, prefixPath, strings.NewReader(script), 0o755)
}
