package claude

import (
	"github.com/google/uuid"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// userLine returns the input for a prompt.
func userLine(prompt driver.Prompt) driver.Object {
	if prompt.Compact {
		return driver.Object{"type": "user", "message": driver.Object{"role": "user", "content": "/compact"}}
	}
	return driver.Object{
		"type": "user", "message": driver.Object{"role": "user", "content": prompt.Parts(imagePart)},
		"client_composed": true, // so "/help" and "@file" are only text
	}
}

// steer queues a message in Claude Code. That takes it up after the running tool, or else after its result, which another result then follows.
func (t *turn) steer(s driver.Steer) {
	line, id := userLine(s.Prompt), uuid.NewString()
	line["uuid"], t.steers[id] = id, s.ID
	t.Send(line)
}

// track follows a queued message.
func (t *turn) track(m message) {
	id, ours := t.steers[m.CommandUUID]
	if !ours || m.State == "queued" {
		return
	}
	if delete(t.steers, m.CommandUUID); m.State == "started" {
		t.emit(event.MessageDelivered{ID: id})
	}
}
