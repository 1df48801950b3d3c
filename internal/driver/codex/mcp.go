package codex

import (
	"context"
	"encoding/json"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/sandbox"
)

// mcpSettings returns the overrides that give a thread its MCP servers, and have its first turn wait for them.
func (s *session) mcpSettings(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) driver.Object {
	wait := opts.MCPWait()
	overrides := driver.Object{
		"mcp_optional_startup_grace_ms":       0, // Each server's own limit holds.
		"mcp_servers." + driver.BrowserServer: driver.Object{"command": "false", "enabled": false},
	}
	for name, entry := range driver.OtherServers(config.Servers(ctx, box), s.mcp.Servers) {
		if serverName.MatchString(name) && len(driver.Pick(entry, "startup_timeout_sec", "startup_timeout_ms")) == 0 {
			overrides["mcp_servers."+name+".startup_timeout_sec"] = wait.Seconds()
		}
	}
	if !opts.Guarded {
		for name, server := range s.projectServers(ctx, box, opts) {
			overrides["mcp_servers."+name] = server
		}
	}
	for _, server := range s.mcp.Servers {
		entry := driver.Object{"enabled": true, "required": server.Required, "startup_timeout_sec": wait.Seconds(), "tool_timeout_sec": opts.MCPTimeout().Seconds()}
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
	return overrides
}

// noteServer takes the news that an MCP server has started, or has not.
func (s *session) noteServer(params json.RawMessage) {
	var server struct{ Name, Status, Error string }
	_ = json.Unmarshal(params, &server) // Without a status, nothing is known.
	switch server.Status {
	case "ready":
		s.mcp.Recover(server.Name)
	case "failed":
		s.mcp.Fail(server.Name, server.Error)
	}
}
