package configured

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

// A watched session follows the programs of its MCP servers, about which ACP says nothing.
type watched struct {
	driver.Session
	box     *sandbox.Sandbox
	servers []driver.MCPServer
	earlier map[string]int // how often each had been started before this process
	checked bool           // that the agent has started them
}

func watch(ctx context.Context, box *sandbox.Sandbox, servers []driver.MCPServer) *watched {
	w := &watched{box: box, servers: servers, earlier: make(map[string]int)}
	for _, s := range servers {
		w.earlier[s.Name] = len(s.Starts(ctx, box))
	}
	return w
}

func (w *watched) Turn(ctx context.Context, prompt driver.Prompt, emit func(event.Data)) (driver.Result, error) {
	called, failed := make(map[string]string), make(map[string]bool)
	result, err := w.Session.Turn(ctx, prompt, func(data event.Data) {
		if started, ok := data.(event.ToolStarted); ok && started.Kind == event.MCP {
			called[started.ID], _, _ = strings.Cut(started.Name, ".")
		} else if finished, ok := data.(event.ToolFinished); ok && finished.IsError {
			failed[called[finished.ID]] = true
		}
		emit(data)
	})
	if err == nil && !w.checked {
		w.checked = true
		w.reportUnstarted(ctx, emit)
	}
	// Some agents, such as Qwen Code, start a dead server again and go on calling the old one. The next turn resumes in a new process.
	for _, s := range w.servers {
		if failed[s.Name] && len(s.Starts(ctx, w.box)) > w.earlier[s.Name]+1 {
			w.Close()
			break
		}
	}
	return result, err
}

// reportUnstarted tells of the servers that the chat has asked for and the agent has ignored. Every chat has that of berth's own tools.
func (w *watched) reportUnstarted(ctx context.Context, emit func(event.Data)) {
	for _, s := range w.servers {
		if (s.Required || !s.Listed) && len(s.Starts(ctx, w.box)) == w.earlier[s.Name] {
			emit(event.Notice{Level: event.Warning, Text: fmt.Sprintf("The CLI has not started the MCP server %q, so its tools are missing. Its configuration may need {mcp_servers}.", s.Name)})
		}
	}
}
