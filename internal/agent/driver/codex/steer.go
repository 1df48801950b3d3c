package codex

import (
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// A steer is a message that Codex has not yet shown in the thread.
type steer struct {
	driver.Steer
	request driver.Message // zero until it is sent
}

func (t *turn) steer(s driver.Steer) {
	t.steers = append(t.steers, steer{Steer: s})
	t.sendSteers()
}

// sendSteers sends those that have waited for the turn's id, or for an MCP tool, whose result Codex would no longer wait for.
func (t *turn) sendSteers() {
	for i, s := range t.steers {
		if s.request.ID == nil && t.id != "" && !t.interrupted && len(t.inMCP) == 0 {
			params := driver.Object{"threadId": t.thread, "expectedTurnId": t.id, "input": s.Parts(imagePart), "clientUserMessageId": s.ID}
			t.steers[i].request = t.Request("turn/steer", params)
			t.Send(t.steers[i].request)
		}
	}
}

// noteRefusal forgets a steer that came too late for the turn.
func (t *turn) noteRefusal(m driver.Message) {
	t.steers = slices.DeleteFunc(t.steers, func(s steer) bool { return m.Error != nil && m.Answers(s.request) })
}

// noteMessage handles a user's message that Codex has put in the thread.
func (t *turn) noteMessage(it item) {
	t.result.Remembered = true
	if i := slices.IndexFunc(t.steers, func(s steer) bool { return s.ID == it.ClientID }); i >= 0 {
		t.steers = slices.Delete(t.steers, i, i+1)
		t.open = nil // A reply that the message has cut short never completes, and stands as it is.
		t.emit(event.MessageDelivered{ID: it.ClientID})
	}
}

// holdsSteers reports whether Codex may have a message that it would use in a later turn.
func (t *turn) holdsSteers() bool {
	return slices.ContainsFunc(t.steers, func(s steer) bool { return s.request.ID != nil })
}
