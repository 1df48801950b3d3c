package chat

import (
	"sync"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// commands are those that the agent has running, by their tools' ids. One that waits for approval is not. They are safe for concurrent use.
type commands struct{ ids sync.Map }

// note follows the CLI's events. In a guarded one a command starts only when it is approved.
func (c *commands) note(data event.Data, guarded bool) {
	switch d := data.(type) {
	case event.ToolStarted:
		if d.Kind == event.Command && !guarded {
			c.ids.Store(d.ID, true)
		}
	case event.ToolFinished:
		c.ids.Delete(d.ID)
	}
}

// through returns approve, with its decisions followed.
func (c *commands) through(approve driver.Approver) driver.Approver {
	return func(tool event.ToolStarted, decide func(denial string)) {
		approve(tool, func(denial string) {
			if tool.Kind == event.Command && denial == "" {
				c.ids.Store(tool.ID, true)
			}
			decide(denial)
		})
	}
}

func (c *commands) any() bool {
	for range c.ids.Range {
		return true
	}
	return false
}

// end reports whether a command was running.
func (c *commands) end(id string) bool {
	_, was := c.ids.LoadAndDelete(id)
	return was
}
