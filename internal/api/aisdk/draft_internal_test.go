package aisdk

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/event"
)

// The SDK's tests give the real CLIs' retries to the real AI SDK. These are orders of events that a scripted model cannot cause.
func TestResetRemovesOnlyWhatIsRetracted(t *testing.T) {
	text := func(id, text string) event.Data { return event.TextDelta{ID: id, Text: text} }
	gone := func(id string) event.Data { return event.BlockRetracted{ID: id} }
	thought, notice := event.ReasoningDelta{ID: "r", Text: "hm"}, event.Notice{Text: "note"}
	for _, c := range []struct {
		events []event.Data
		want   string
	}{
		{[]event.Data{text("a", "one"), event.ToolStarted{ID: "t"}, text("b", "bad"), gone("b"), text("c", "two")}, "| one tool | two"},
		{[]event.Data{thought, text("a", "o"), text("a", "ne"), text("b", "bad"), gone("b"), text("c", "two")}, "| hm one\n\ntwo"},
		{[]event.Data{thought, text("a", "bad"), gone("r"), gone("a"), text("b", "two")}, "| two"},
		{[]event.Data{text("a", "b"), notice, text("a", "ad"), gone("a"), text("b", "worse"), gone("b"), text("c", "two")}, "| notice | two"},
		{[]event.Data{text("a", "one and more"), gone("a"), text("b", "one")}, "| one"},
		{[]event.Data{text("a", "one"), gone("unknown")}, "| one"},
	} {
		tr := &translator{resets: true, mayAsk: func(event.ToolKind) bool { return false }}
		var parts []string // as the AI SDK folds them; "|" starts a step
		for i, data := range c.events {
			for _, chunk := range tr.next(event.Event{Seq: int64(i + 1), Data: data}) {
				switch chunk.Type {
				case "reset-step":
					for parts[len(parts)-1] != "|" {
						parts = slices.Delete(parts, len(parts)-1, len(parts))
					}
				case "text-delta", "reasoning-delta":
					parts[len(parts)-1] += chunk.Delta
				case "start-step", "text-start", "reasoning-start", "tool-input-available", "data-notice":
					parts = append(parts, map[string]string{"start-step": "|", "tool-input-available": "tool", "data-notice": "notice"}[chunk.Type])
				}
			}
		}
		if got := strings.Join(parts, " "); got != c.want {
			t.Errorf("%v: got %q, want %q", c.events, got, c.want)
		}
	}
}
