package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth"
)

// A browserTable is the form of tools.browser that is not true or false.
type browserTable struct {
	RelayURL string `toml:"relay_url"`
}

// chatTools returns an agent's tools as a chat's, with their tokens.
func chatTools(t berth.AgentTools, host *Host) (berth.Tools, error) {
	wire := berth.Tools{Browser: t.Browser, Shell: t.Shell, WebMCP: t.WebMCP, Services: t.Services, Questions: t.Questions}
	for _, tool := range t.Client {
		var text string
		if bytes.HasPrefix(tool.InputSchema, []byte(`"`)) && json.Unmarshal(tool.InputSchema, &text) == nil {
			tool.InputSchema = nil // so that the spec's own bytes stay
			if err := json.Unmarshal([]byte(text), &tool.InputSchema); err != nil {
				return wire, fmt.Errorf("the input_schema of the client tool %.80q is not JSON: %w", tool.Name, err)
			}
		}
		wire.Client = append(wire.Client, berth.ClientTool(tool))
	}
	for _, name := range slices.Sorted(maps.Keys(t.MCP)) {
		s := t.MCP[name]
		server := berth.MCPServer{Name: name, Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers}
		if s.TokenEnv != "" {
			if host == nil {
				return wire, adminOnly("token_env", "Give the token in headers.")
			}
			token := strings.TrimSpace(host.Getenv(s.TokenEnv))
			if token == "" {
				return wire, fmt.Errorf("MCP server %q: the variable %s is not set", name, s.TokenEnv)
			}
			server.Headers = map[string]string{"Authorization": "Bearer " + token}
			maps.Copy(server.Headers, s.Headers)
		}
		wire.MCP = append(wire.MCP, server)
	}
	return wire, nil
}

// TokenVariables returns the names of the variables from which the file takes secrets.
func (f *File) TokenVariables() []string {
	names := f.startVariables()
	for _, agent := range f.Agents {
		for _, server := range agent.Tools.MCP {
			names = append(names, server.TokenEnv)
		}
	}
	return names
}

// ReadsAtStart reports whether a server reads a variable for something other than its agents, and so only as it starts.
func (f *File) ReadsAtStart(name string) bool {
	return IsOwnVariable(name) || slices.Contains(f.startVariables(), name)
}

func (f *File) startVariables() (names []string) {
	for _, c := range f.Network.Credentials {
		names = append(names, c.TokenEnv)
	}
	for _, provider := range f.Providers {
		names = append(names, provider.variables()...)
	}
	return names
}
