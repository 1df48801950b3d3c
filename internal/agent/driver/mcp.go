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

const (
	mcpDir = sandbox.RunDir + "/mcp/"
	// relayWrapper runs its arguments with the relay's variables.
	relayWrapper = sandbox.RunDir + "/with-relay"
)

// An MCPServer offers tools: on the stdio of a program in the sandbox, or at a URL.
type MCPServer struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	Dir     string
	URL     string
	// Cause, if set, returns the gateway's explanation of the server's failure, or "".
	Cause func() string
	// Required makes a failure of the server fail the turn, instead of only adding a notice.
	Required bool
	// Listed has the model shown the server's tools, where it would otherwise have to search for them. Required implies it.
	Listed bool
}

// MCPTimeout is how long a CLI must wait for an MCP server's tool.
func (o Options) MCPTimeout() time.Duration { return ToolTimeout + o.CallTimeout }

// MCPWait is how long a CLI must wait for an MCP server to start.
func (o Options) MCPWait() time.Duration { return cmp.Or(o.MCPStartTimeout, MCPStartTimeout) }

// MCP is the servers to give a CLI.
type MCP struct {
	// Servers are berth's own and the chat's. The Command of each is a script that takes no arguments. In their own
	// configs the CLIs expand "$" in different ways and pass on different variables; a script is the same for all.
	Servers []MCPServer
	// Relayed has the entries, by name, that replace those in the snapshot's config so that they get the relay's variables.
	Relayed Object
}

// PrepareMCP writes the scripts for a CLI's servers, the browser's included if its tools are on. They
// are in memory, so that no checkpoint has a chat's variables or the relay's token.
func PrepareMCP(ctx context.Context, box *sandbox.Sandbox, config MCPConfig, opts Options) (MCP, error) {
	m := MCP{Servers: slices.Clone(opts.MCP)}
	if opts.RelayEnv != nil {
		browser, others, err := config.relayServers(ctx, box, opts.MCP)
		if err == nil {
			err = box.WriteFile(ctx, relayWrapper, strings.NewReader("#!/bin/sh\n"+exports(opts.RelayEnv)+`exec "$@"`+"\n"), 0o755)
		}
		if err != nil {
			return m, err
		}
		browser.Command, browser.Args = relayWrapper, append([]string{browser.Command}, browser.Args...)
		m.Servers, m.Relayed = append(m.Servers, browser), others
	}
	for i, s := range m.Servers {
		if s.URL != "" {
			continue
		}
		m.Servers[i] = MCPServer{Name: s.Name, Command: mcpDir + s.Name, Required: s.Required, Listed: s.Listed}
		if err := box.WriteFile(ctx, mcpDir+s.Name, strings.NewReader(s.script(opts.Env)), 0o755); err != nil {
			return m, err
		}
	}
	return m, nil
}

func (s MCPServer) script(chatEnv map[string]string) string {
	var script strings.Builder
	script.WriteString("#!/bin/sh\necho $$ >> \"$0.pid\"\n" + exports(chatEnv) + exports(s.Env))
	if s.Dir != "" {
		fmt.Fprintf(&script, "cd %s || exit\n", Quote(s.Dir))
	}
	script.WriteString("exec " + Quote(s.Command))
	for _, arg := range s.Args {
		script.WriteString(" " + Quote(arg))
	}
	return script.String() + "\n"
}

// exports returns the lines of shell that set variables.
func exports(env map[string]string) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if sandbox.CheckEnv(map[string]string{name: ""}) == nil { // npm has names that a shell refuses.
			fmt.Fprintf(&lines, "export %s\n", Quote(name+"="+env[name]))
		}
	}
	return lines.String()
}

// Quote returns a word as a shell takes it literally.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Entries returns the servers as Gemini CLI and Claude Code both read them, by name.
func (m MCP) Entries(opts Options) Object {
	entries, timeout := Object{}, opts.MCPTimeout().Milliseconds()
	maps.Copy(entries, m.Relayed)
	for _, s := range m.Servers {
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
