package codex

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

func projectConfig(opts driver.Options) driver.MCPConfig {
	return driver.MCPConfig{Path: opts.WorkDir() + "/.codex/config.toml", Key: config.Key}
}

// forgetTrust removes the workspace from the projects in Codex's config. Codex obeys a trusted project's config,
// hooks and rules, and does not even read AGENTS.md in a distrusted one, so the workspace must be neither.
func (s *session) forgetTrust(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) error {
	for dir := range driver.Pick(config.Settings(ctx, box)["projects"], opts.ProjectDirs()...) {
		if err := s.Call(ctx, "config/value/write", driver.Object{"keyPath": "projects." + strconv.Quote(dir), "value": nil, "mergeStrategy": "replace"}, nil); err != nil {
			return err
		}
	}
	return nil
}

var serverName = regexp.MustCompile(`^[\w-]+$`)

// A projectServer has the supported fields of an MCP server in the workspace's config.
type projectServer struct {
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	EnvVars []string          `json:"env_vars,omitempty"`

	URL      string            `json:"url,omitempty"`
	Headers  map[string]string `json:"http_headers,omitempty"`
	TokenVar string            `json:"bearer_token_env_var,omitempty"`

	Enabled       *bool    `json:"enabled,omitempty"`
	EnabledTools  []string `json:"enabled_tools,omitempty"`
	DisabledTools []string `json:"disabled_tools,omitempty"`

	StartTimeout float64 `json:"startup_timeout_sec"`
}

// projectServers returns the MCP servers that only the workspace defines, by name.
// One that Codex would not start with is left out, and reported.
func (s *session) projectServers(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) map[string]projectServer {
	entries := driver.OtherServers(projectConfig(opts).Settings(ctx, box)[config.Key], s.mcp.Servers)
	if len(entries) == 0 {
		return nil
	}
	snapshots := config.Servers(ctx, box)
	servers := make(map[string]projectServer)
	for name, entry := range entries {
		var server projectServer
		err := json.Unmarshal(driver.JSON(entry), &server)
		program := server.Command+server.Cwd != "" || len(server.Args)+len(server.Env)+len(server.EnvVars) > 0
		remote := server.URL+server.TokenVar != "" || len(server.Headers) > 0
		switch {
		case snapshots[name] != nil:
		case err != nil || program == remote || server.Command+server.URL == "" || !serverName.MatchString(name):
			s.mcp.Fail(name, "its entry in .codex/config.toml is not valid")
		default:
			server.StartTimeout = opts.MCPWait().Seconds()
			servers[name] = server
		}
	}
	return servers
}
