// Package codex drives OpenAI's Codex CLI through "codex app-server". That
// command's generate-ts writes out the protocol.
package codex

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/sandbox"
)

const name = "codex"

var config = driver.MCPConfig{CLI: "Codex", Path: sandbox.Home + "/.codex/config.toml", Key: "mcp_servers"}

// Driver implements [driver.Driver].
type Driver struct{}

// Info implements [driver.Driver].
func (Driver) Info() driver.Info {
	target := map[string]string{"x64": "x86_64", "arm64": "aarch64"}[driver.NPMArch()]
	return driver.Info{
		Name: name, Provider: gateway.OpenAI,
		Package: "@openai/codex", Version: "0.177.3",
		Executable:       fmt.Sprintf("@openai/codex-linux-%s/vendor/%s-unknown-linux-musl/bin/codex", driver.NPMArch(), target),
		Files:            map[string]string{config.Path: config.Default(driver.Object{"check_for_update_on_startup": false})},
		Prime:            makeSeed,
		HomeVar:          "CODEX_HOME",
		InstructionsFile: sandbox.Home + "/.codex/AGENTS.md",
	}
}

// settings override config.toml.
var settings = []string{
	// Codex ignores OPENAI_BASE_URL, and its built-in provider tries a WebSocket first.
	`model_provider="berth"`,
	fmt.Sprintf(`model_providers.berth={name="berth",base_url=%q,wire_api="responses",request_max_retries=0,stream_max_retries=%d,stream_idle_timeout_ms=%d}`,
		sandbox.GatewayURL+gateway.OpenAI.Path, driver.StreamRetries, driver.ModelTimeout.Milliseconds()),
	"features.unbounded_connection_retries=false",
	"features.goals=false", // with which it starts turns by itself
	// Background traffic.
	"check_for_update_on_startup=false", "analytics.enabled=false", "features.plugins=false", "features.apps=false",
	// Or it removes the chat's variables whose names have KEY, SECRET or TOKEN in them.
	"shell_environment_policy.ignore_default_excludes=true",
}

// Start implements [driver.Driver].
func (Driver) Start(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (driver.Session, error) {
	servers, err := driver.PrepareMCP(ctx, box, config, opts)
	if err != nil {
		return nil, err
	}
	overrides := settings
	if opts.Guarded {
		restore, err := hideRules(ctx, box)
		if err != nil {
			return nil, err
		}
		defer restore()
		overrides = slices.Concat(overrides, guardedSettings)
	}
	if opts.NoShell {
		overrides = slices.Concat(overrides, []string{"features.shell_tool=false"})
	}
	args := []string{"app-server"}
	for _, setting := range overrides {
		args = append(args, "-c", setting)
	}
	// Codex rewrites megabytes of these databases in each turn, and can do without them.
	env := map[string]string{"CODEX_SQLITE_HOME": sandbox.StateDir}
	started := prepareState(ctx, box, opts)
	proc, err := driver.Launch(ctx, box, name, args, env, opts)
	if err != nil {
		return nil, err
	}
	s := &session{RPC: driver.RPC{Process: proc}}
	if err := s.open(ctx, opts, servers); err != nil {
		proc.Kill()
		return nil, driver.OpenError(name, opts, err)
	}
	started()
	if err := s.updateInstructions(ctx, box, opts); err != nil {
		proc.Kill()
		return nil, err
	}
	return s, nil
}

type session struct {
	driver.RPC
	thread string
	kept   []string // commands that earlier turns left running
	total  tokens   // of the thread, as last reported
}

func (s *session) ID() string { return s.thread }

func (s *session) open(ctx context.Context, opts driver.Options, servers []driver.MCPServer) error {
	hello := driver.Object{
		"clientInfo":   driver.Object{"name": "berth", "version": "1"},
		"capabilities": driver.Object{"experimentalApi": true}, // for thread/backgroundTerminals
	}
	if err := s.Call(ctx, "initialize", hello, nil); err != nil {
		return err
	}
	s.Notify("initialized", driver.Object{})

	overrides := driver.Object{"mcp_servers." + driver.BrowserServer: driver.Object{"command": "false", "enabled": false}}
	for _, server := range servers {
		// Unless a server is required, a turn starts without waiting for its tools.
		entry := driver.Object{"enabled": true, "required": true, "tool_timeout_sec": opts.MCPTimeout().Seconds()}
		if server.Required { // or the model sees its tools only if it thinks to search for them
			entry["omit_tools_from"] = []string{"deferred"}
		}
		if server.URL != "" {
			entry["url"] = server.URL
		} else {
			entry["command"], entry["args"] = server.Command, []string{}
		}
		overrides["mcp_servers."+server.Name] = entry
	}
	method := "thread/start"
	params := driver.Object{"cwd": sandbox.Workspace, "approvalPolicy": "never", "sandbox": "danger-full-access", "config": overrides}
	if opts.Guarded {
		// The rules of a trusted workspace could skip an approval.
		params["approvalPolicy"], overrides["projects"] = "untrusted", driver.Object{sandbox.Workspace: driver.Object{"trust_level": "untrusted"}}
	}
	if opts.Model != "" {
		params["model"] = opts.Model
	}
	if opts.Instructions != "" {
		params["developerInstructions"] = opts.Instructions
	}
	if opts.Session != "" {
		method, params["threadId"], params["excludeTurns"] = "thread/resume", opts.Session, true
	}
	var opened struct{ Thread struct{ ID string } }
	err := s.Call(ctx, method, params, &opened)
	s.thread = opened.Thread.ID
	return err
}
