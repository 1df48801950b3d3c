package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
)

// maxMCPFailures bounds what a CLI can make the server remember.
const maxMCPFailures = 100

// An MCPStatus tracks which of a CLI's MCP servers have failed, and reports each failure once per turn. A
// failure can arrive between turns. It is safe for concurrent use.
type MCPStatus struct {
	Servers     []MCPServer // the servers that berth gave the CLI; it may have others
	Diagnostics io.Writer   // receives the CLI's own error messages

	mu       sync.Mutex
	failed   []string
	reported int // how many of failed have been reported in this turn
}

// Fail records that a server has failed, with what the CLI has said of that.
func (s *MCPStatus) Fail(server, cause string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.failed) < maxMCPFailures && !slices.Contains(s.failed, server) {
		s.failed = append(s.failed, server)
		fmt.Fprintf(s.Diagnostics, "MCP server %.80q: %.2000s\n", server, cause)
	}
}

// Recover records that a server is ready.
func (s *MCPStatus) Recover(server string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.failed, server); i >= 0 {
		if s.failed = slices.Delete(s.failed, i, i+1); i < s.reported {
			s.reported--
		}
	}
}

// Starts returns the process ids with which a server of [PrepareMCP] has run in the sandbox, oldest first.
func (s MCPServer) Starts(ctx context.Context, box *sandbox.Sandbox) []string {
	text, _ := box.ReadFile(ctx, s.Command+".pid", 64<<10) // With no file, it has not run.
	return strings.Fields(string(text))
}

// FindExited records a failure for each server whose process has exited, for CLIs that do not report it.
func (s *MCPStatus) FindExited(ctx context.Context, box *sandbox.Sandbox) {
	mayRun := func(pid string) bool {
		_, err := box.ReadFile(ctx, "/proc/"+pid+"/stat", 0)
		return !errors.Is(err, fs.ErrNotExist)
	}
	for _, server := range s.Servers {
		if server.URL != "" {
			continue
		}
		pids := server.Starts(ctx, box) // A subagent starts a copy of its own.
		if slices.Reverse(pids); len(pids) > 0 && !slices.ContainsFunc(pids, mayRun) {
			s.Fail(server.Name, "its program has ended")
		}
	}
}

// ErrServerFailed is in the error of a turn that a required MCP server has failed.
var ErrServerFailed = errors.New("a required MCP server has failed")

// BeginTurn makes Report repeat every known failure.
func (s *MCPStatus) BeginTurn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reported = 0
}

// Report emits a notice for each failure not yet reported in this turn. For a required server it returns an
// error instead, after which the CLI must be restarted.
func (s *MCPStatus) Report(emit func(event.Data)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.reported < len(s.failed); s.reported++ {
		server := MCPServer{Name: s.failed[s.reported]}
		if i := slices.IndexFunc(s.Servers, func(own MCPServer) bool { return own.Name == server.Name }); i >= 0 {
			server = s.Servers[i]
		}
		text := fmt.Sprintf("The MCP server %.80q has failed, so its tools are missing.", server.Name)
		if server.Cause != nil {
			text = strings.TrimSpace(text + " " + server.Cause())
		}
		if server.Required {
			return errors.Join(fault.Failed.New("cli_error", "%s", text), ErrServerFailed)
		}
		emit(event.Notice{Level: event.Warning, Text: text})
	}
	return nil
}
