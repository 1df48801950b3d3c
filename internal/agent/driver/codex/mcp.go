package codex

import (
	"context"
	"encoding/json"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// mcpSettings returns the overrides that give a thread its MCP servers, and have its first turn wait for them.
// Codex merges each entry with the one of that name in its config.
func (s *session) mcpSettings(ctx context.Context, box *sandbox.Sandbox, opts driver.Options, relayed driver.Object) driver.Object {
	wait := opts.MCPWait()
	servers := driver.Object{driver.BrowserServer: driver.Object{"command": "false", "enabled": false}}
	configured := config.Servers(ctx, box)
	for name, server := range driver.OtherServers(configured, s.mcp.Servers) {
		entry := driver.Pick(relayed[name], "command", "args")
		if len(driver.Pick(server, "startup_timeout_sec", "startup_timeout_ms")) == 0 {
			entry["startup_timeout_sec"] = wait.Seconds()
		}
		servers[name] = entry
	}
	if !opts.Guarded {
		for name, server := range s.projectServers(ctx, box, opts) {
			servers[name] = server
		}
	}
	for _, server := range s.mcp.Servers {
		entry := driver.Object{"enabled": true, "required": server.Required, "startup_timeout_sec": wait.Seconds(), "tool_timeout_sec": opts.MCPTimeout().Seconds()}
		if server.Required || server.Listed {
			entry["omit_tools_from"] = []string{"deferred"}
		}
		if server.URL != "" {
			entry["url"] = server.URL
		} else {
			entry["command"], entry["args"] = server.Command, []string{}
		}
		servers[server.Name] = entry
	}
	if opts.Guarded {
		askAboutTools(servers, configured)
	}
	return driver.Object{config.Key: servers, "mcp_optional_startup_grace_ms": 0} // so that each server's own timeout applies
}

// noteServer records a notification that an MCP server has started or failed.
func (s *session) noteServer(params json.RawMessage) {
	var server struct{ Name, Status, Error string }
	_ = safejson.Unmarshal(params, &server) // Without a status, nothing is known.
	switch server.Status {
	case "ready":
		s.mcp.Recover(server.Name)
	case "failed":
		s.mcp.Fail(server.Name, server.Error)
	}
}
