package driver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/sandbox"
)

const mcpDir = sandbox.RunDir + "/mcp/"

// An MCPServer is a program in the sandbox that offers tools on its stdio.
type MCPServer struct {
	Name    string            `json:"name"`
	Command string            `json:"command"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// WriteMCPLaunchers writes a script for each of opts' servers, and returns
// their paths by name. In their own configs the CLIs expand "$" in different
// ways and pass on different variables; a script is the same for all.
func WriteMCPLaunchers(ctx context.Context, box *sandbox.Sandbox, opts Options) (map[string]string, error) {
	paths := make(map[string]string)
	for _, server := range opts.MCP {
		var script strings.Builder
		script.WriteString("#!/bin/sh\necho $$ > \"$0.pid\"\n")
		for _, env := range []map[string]string{opts.Env, server.Env} {
			for _, name := range slices.Sorted(maps.Keys(env)) {
				if sandbox.CheckEnv(map[string]string{name: ""}) == nil { // npm has names that a shell refuses.
					fmt.Fprintf(&script, "export %s\n", quote(name+"="+env[name]))
				}
			}
		}
		script.WriteString("exec " + quote(server.Command))
		for _, arg := range server.Args {
			script.WriteString(" " + quote(arg))
		}
		paths[server.Name] = mcpDir + server.Name
		if err := box.WriteFile(ctx, paths[server.Name], strings.NewReader(script.String()+"\n"), 0o755); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// MCPRunning reports whether a launched server may still be running.
func MCPRunning(ctx context.Context, box *sandbox.Sandbox, name string) bool {
	pid, err := box.ReadFile(ctx, mcpDir+name+".pid", 20)
	if err == nil {
		_, err = box.ReadFile(ctx, "/proc/"+strings.TrimSpace(string(pid))+"/stat", 0)
	}
	return !errors.Is(err, fs.ErrNotExist)
}

// MCPFailed returns the notice for a server whose tools the agent lacks.
func MCPFailed(name string) event.Notice {
	return event.Notice{Level: event.Warning, Text: fmt.Sprintf("The MCP server %q has failed, so its tools are missing.", name)}
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
