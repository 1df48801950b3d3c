package recap_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat/recap"
)

func TestRecap(t *testing.T) {
	first := []event.Data{
		event.TurnStarted{Message: "one", History: []event.EarlierMessage{{Role: "assistant", Text: "before"}}},
		event.TextDelta{ID: "a", Text: "dropped"}, event.BlockRetracted{ID: "a"},
		event.TextDelta{ID: "b", Text: "ke"}, event.TextDelta{ID: "b", Text: "pt"},
		event.TurnFinished{Status: event.Completed},
	}
	second := []event.Data{
		event.TurnStarted{Message: "two"}, event.ToolStarted{Name: "shell", Input: []byte("{}")},
		event.TurnFinished{Status: event.Cancelled},
	}
	newest := []string{"User: two", "[You used shell: {}]", "[This turn did not finish: cancelled.]"}
	for room, oldest := range map[int][]string{
		1000: {"You: before", "User: one", "You: kept"},
		85:   {"[Older messages are left out.]", "You: kept"},
	} {
		r := recap.New(recap.Options{Room: room})
		if text := r.String(); text != "" {
			t.Errorf("with no turn it says %q", text)
		}
		for _, turn := range [][]event.Data{second, first} {
			err := r.PrependTurn(func(yield func(event.Event, error) bool) {
				for _, data := range turn {
					if !yield(event.Event{Data: data}, nil) {
						return
					}
				}
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		lines := strings.Split(r.String(), "\n")
		if diff := cmp.Diff(append(oldest, newest...), lines[2:len(lines)-1]); diff != "" || r.Full() != (room == 85) {
			t.Errorf("in %d bytes, full is %t:\n%s", room, r.Full(), diff)
		}
	}
}
