package driver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/sandbox"
)

const mcpDir = sandbox.RunDir + "/mcp/"

// An MCPServer offers tools: on the stdio of a program in the sandbox, or at a URL.
type MCPServer struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	Dir     string
	URL     string
	// Cause, if set, returns what the host knows of why the server has failed, or "".
	Cause func() string
	// Required makes the server's failure the turn's, and not merely a notice.
	Required bool
}

// MCPTimeout is how long a CLI must wait for an MCP server's tool.
func (o Options) MCPTimeout() time.Duration { return ToolTimeout + o.CallTimeout }

// MCPWait is how long a CLI must wait for an MCP server to start.
func (o Options) MCPWait() time.Duration { return cmp.Or(o.MCPStartTimeout, MCPStartTimeout) }

// PrepareMCP returns the servers to give a CLI, the browser's included if its
// tools are on. The Command of each is a script that takes no arguments. In
// their own configs the CLIs expand "$" in different ways and pass on different
// variables; a script is the same for all.
func PrepareMCP(ctx context.Context, box *sandbox.Sandbox, config MCPConfig, opts Options) ([]MCPServer, error) {
	servers := slices.Clone(opts.MCP)
	if opts.RelayEnv != nil {
		browser, err := config.addRelay(ctx, box, opts.RelayEnv)
		if err != nil {
			return nil, err
		}
		servers = append(servers, browser)
	}
	for i, s := range servers {
		if s.URL != "" {
			continue
		}
		servers[i] = MCPServer{Name: s.Name, Command: mcpDir + s.Name, Required: s.Required}
		if err := box.WriteFile(ctx, servers[i].Command, strings.NewReader(s.script(opts.Env)), 0o755); err != nil {
			return nil, err
		}
	}
	return servers, nil
}

func (s MCPServer) script(chatEnv map[string]string) string {
	var script strings.Builder
	script.WriteString("#!/bin/sh\necho $$ >> \"$0.pid\"\n")
	for _, env := range []map[string]string{chatEnv, s.Env} {
		for _, name := range slices.Sorted(maps.Keys(env)) {
			if sandbox.CheckEnv(map[string]string{name: ""}) == nil { // npm has names that a shell refuses.
				fmt.Fprintf(&script, "export %s\n", quote(name+"="+env[name]))
			}
		}
	}
	if s.Dir != "" {
		fmt.Fprintf(&script, "cd %s || exit\n", quote(s.Dir))
	}
	script.WriteString("exec " + quote(s.Command))
	for _, arg := range s.Args {
		script.WriteString(" " + quote(arg))
	}
	return script.String() + "\n"
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// MCPEntries returns prepared servers as Gemini CLI and Claude Code both read them, by name.
func MCPEntries(servers []MCPServer, opts Options) Object {
	entries, timeout := Object{}, opts.MCPTimeout().Milliseconds()
	for _, s := range servers {
		if s.URL != "" {
			entries[s.Name] = Object{"type": "http", "url": s.URL, "timeout": timeout}
		} else {
			entries[s.Name] = Object{"command": s.Command, "timeout": timeout}
		}
	}
	return entries
}

// OtherServers returns a config's table of servers, without those that have the name of one of berth's.
func OtherServers(table any, own []MCPServer) Object {
	others := Object{}
	servers, _ := table.(Object)
	for name, entry := range servers {
		if name != BrowserServer && !slices.ContainsFunc(own, func(s MCPServer) bool { return s.Name == name }) {
			others[name] = entry
		}
	}
	return others
}
