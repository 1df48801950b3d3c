package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth"
)

// Tools are an agent's, with the keys of the API.
type Tools struct {
	Browser   Browser              `toml:"browser"`
	Client    []ClientTool         `toml:"client"`
	MCP       map[string]MCPServer `toml:"mcp"`
	Shell     *bool                `toml:"shell"`
	WebMCP    *bool                `toml:"webmcp"`
	Services  *bool                `toml:"services"`
	Questions *bool                `toml:"questions"`
}

// Browser is true, false, or a table with the keys of browserTable.
type Browser any

type browserTable struct {
	RelayURL string `toml:"relay_url"`
}

// A ClientTool is a function of the app's.
type ClientTool struct {
	Name        string `toml:"name"`
	Description string `toml:"description"`
	InputSchema any    `toml:"input_schema"` // a table, or JSON in a string
}

// An MCPServer is a command in the sandbox, or a URL.
type MCPServer struct {
	Command  string            `toml:"command"`
	Args     []string          `toml:"args"`
	Env      map[string]string `toml:"env"`
	URL      string            `toml:"url"`
	Headers  map[string]string `toml:"headers"`
	TokenEnv string            `toml:"token_env"` // names the variable that holds a bearer token
}

func (t Tools) wire(getenv func(string) string) (berth.Tools, error) {
	wire := berth.Tools{Shell: t.Shell, WebMCP: t.WebMCP, Services: t.Services, Questions: t.Questions}
	browser, _ := json.Marshal(t.Browser) // Its keys and values have been checked.
	if err := json.Unmarshal(browser, &wire.Browser); err != nil {
		return wire, err
	}
	for _, tool := range t.Client {
		schema, err := json.Marshal(tool.InputSchema)
		if text, ok := tool.InputSchema.(string); ok {
			schema, err = []byte(text), json.Unmarshal([]byte(text), new(any))
		}
		if err != nil {
			return wire, fmt.Errorf("the input_schema of the client tool %q is not JSON: %w", tool.Name, err)
		}
		wire.Client = append(wire.Client, berth.ClientTool{Name: tool.Name, Description: tool.Description, InputSchema: schema})
	}
	for _, name := range slices.Sorted(maps.Keys(t.MCP)) {
		s := t.MCP[name]
		server := berth.MCPServer{Name: name, Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers}
		if s.TokenEnv != "" {
			token := strings.TrimSpace(getenv(s.TokenEnv))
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
func (f *File) TokenVariables() (names []string) {
	for _, c := range f.Network.Credentials {
		names = append(names, c.TokenEnv)
	}
	for _, provider := range f.Providers {
		names = append(names, provider.variables()...)
	}
	for _, agent := range f.Agents {
		for _, server := range agent.Tools.MCP {
			names = append(names, server.TokenEnv)
		}
	}
	return names
}

// URLs returns where the tools lead.
func (t Tools) URLs() (urls []string) {
	if table, ok := t.Browser.(map[string]any); ok {
		urls = append(urls, fmt.Sprint(table["relay_url"]))
	}
	for _, server := range t.MCP {
		urls = append(urls, server.URL)
	}
	return urls
}
