package configured

import (
	"context"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

// A watched session ends its agent after a turn in which a call has failed on an MCP server that the agent has started again.
// Some, such as Qwen Code, go on calling the old one for good. The next turn resumes in a new process.
type watched struct {
	driver.Session
	box     *sandbox.Sandbox
	servers []driver.MCPServer
	earlier map[string]int // how often each had been started before this process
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
	for _, s := range w.servers {
		if failed[s.Name] && len(s.Starts(ctx, w.box)) > w.earlier[s.Name]+1 {
			w.Close()
			break
		}
	}
	return result, err
}
