package drivertest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	tb "github.com/berth/berth/internal/testbed"
)

// tool runs a turn that uses one tool.
func (s *subject) tool(t *testing.T, message string, kind event.ToolKind) (input map[string]any, _ event.ToolStarted, _ event.ToolFinished) {
	t.Helper()
	events := s.turn(t, message)
	started, finished := tb.Only[event.ToolStarted](t, events), tb.Only[event.ToolFinished](t, events)
	tb.Equal(t, "kind", started.Kind, kind)
	tb.Equal(t, "id", finished.ID, started.ID)
	tb.Contains(t, "text", events.Text(), "Tool said: ")
	tb.Check(t, json.Unmarshal(started.Input, &input))
	return input, started, finished
}

func checkCommand(t *testing.T, s *subject) {
	const command = `echo "it's $PWD"; sleep 0.3; printf '\346\227'; sleep 0.1; printf '\245本\n'`
	input, _, finished := s.tool(t, "SHELL "+command, event.Command)
	tb.Equal[any](t, "command", input["command"], command)
	tb.Equal(t, "output", strings.TrimSuffix(finished.Output, "\n"), "it's /workspace\n日本")
	tb.Equal(t, "is_error", finished.IsError, false)
	tb.Equal(t, "exit code", finished.ExitCode, new(0))
}

func checkFailingCommand(t *testing.T, s *subject) {
	for command, want := range map[string]event.ToolFinished{
		"echo bad >&2; exit 3": {Output: "bad", IsError: true, ExitCode: new(3)},
		"exit 4":               {IsError: true, ExitCode: new(4)},
		"echo 'Exit Code: 5'":  {Output: "Exit Code: 5", ExitCode: new(0)},
	} {
		_, _, finished := s.tool(t, "SHELL "+command, event.Command)
		finished.ID, finished.Output = "", strings.TrimSpace(finished.Output)
		tb.Equal(t, command, finished, want)
	}
}

func checkEdit(t *testing.T, s *subject) {
	input, _, finished := s.tool(t, "WRITE /workspace/note.txt some words", event.Edit)
	tb.Equal[any](t, "path", input["path"], "/workspace/note.txt")
	tb.Equal(t, "is_error", finished.IsError, false)
	tb.Equal(t, "the file", tb.Shell(t, s.box, "cat note.txt"), "some words\n")
}

func checkCancelCommand(t *testing.T, s *subject) {
	marker := tb.Marker()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	s.cancelled(t, "SHELL true; sleep "+marker, func(data event.Data, cancel context.CancelFunc) {
		if _, ok := data.(event.ToolStarted); ok {
			watcher.Go(func() {
				defer cancel()
				tb.Eventually(t, "the command runs", func() bool { return tb.Sleepers(marker) == 1 })
			})
		}
	})
	tb.Eventually(t, "the command has ended", func() bool { return tb.Sleepers(marker) == 0 })
}

// The server is slow to start, and its settings have what CLIs would expand.
func checkMCP(t *testing.T, s *subject) {
	tb.Check(t, s.box.WriteFile(t.Context(), "/tmp/echo.js", strings.NewReader(tb.EchoServer), 0))
	s.restart(t, driver.Options{MCP: []driver.MCPServer{{
		Name: "echo", Command: "node", Args: []string{"/tmp/echo.js", "2000"},
		Env: map[string]string{"ECHO_TOKEN": "a$bc ${HOME} 'q'"},
	}}})
	_, started, finished := s.tool(t, `MCP echo.env {"name":"ECHO_TOKEN"}`, event.MCP)
	tb.Equal(t, "name", started.Name, "echo.env")
	tb.Equal(t, "output", finished.Output, "a$bc ${HOME} 'q'")
	if s.model.Last("ECHO_TOKEN").Has("wait for all previously") { // The CLI has added an argument to the tool's schema.
		_, _, finished = s.tool(t, `MCP echo.env {"name":"HOME","wait_for_previous":true}`, event.MCP)
		tb.Equal(t, "output with the CLI's own argument", finished.Output, sandbox.Home)
	}
}

// When an MCP server fails in any way, the turn reports it and still has the other servers' tools.
func checkFailingMCP(t *testing.T, s *subject) {
	servers := []driver.MCPServer{
		{Name: "counted", Command: "sh", Args: []string{"-c", "echo $$ >> /tmp/starts; exec node /tmp/echo.js"}},
		{Name: "missing", Command: "nope"},
		{Name: "remote", URL: sandbox.GatewayURL + egress.ServersPath + "unknown"},
		{Name: "silent", Command: "sleep", Args: []string{"1000"}},
		{Name: "unlisted", Command: "node", Args: []string{"-e", strings.Replace(tb.EchoServer, "tools/list", "other", 1)}},
	}
	want := []string{`"missing"`, `"remote"`, `"silent"`, `"unlisted"`}
	if s.HidesMCPFailures {
		servers, want = servers[:3], want[:1]
	}
	opts := driver.Options{MCPStartTimeout: 8 * time.Second, MCP: servers}
	s.restart(t, opts)
	for range 2 {
		events := s.turn(t, `MCP counted.env {"name":"HOME"}`)
		tb.Equal(t, "output", tb.Only[event.ToolFinished](t, events).Output, sandbox.Home)
		var failed []string
		for _, notice := range tb.Of[event.Notice](events) {
			failed = append(failed, strings.TrimSuffix(strings.TrimPrefix(notice.Text, "The MCP server "), " has failed, so its tools are missing."))
		}
		tb.Equal(t, "notices", slices.Sorted(slices.Values(failed)), want)
	}
	tb.Equal(t, "starts of a server", tb.Shell(t, s.box, "wc -l < /tmp/starts"), "1\n")

	tb.Shell(t, s.box, "kill -9 $(cat /tmp/starts)")
	tb.Eventually(t, "a turn tells of the server that has died, or has started it again", func() bool {
		if !s.session.Alive() {
			s.restart(t, opts)
		}
		events := s.turn(t, `MCP counted.env {"name":"HOME"}`)
		works := slices.ContainsFunc(tb.Of[event.ToolFinished](events), func(f event.ToolFinished) bool { return f.Output == sandbox.Home })
		return works || strings.Contains(fmt.Sprint(tb.Of[event.Notice](events)), `"counted"`)
	})
}
