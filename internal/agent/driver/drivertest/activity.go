package drivertest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	tb "github.com/berth/berth/internal/testbed"
)

// delegated runs a turn in which a subagent gets a task. It returns the call that started it, and the events that are nested under that.
func (s *subject) delegated(t *testing.T, task string) (end event.ToolFinished, nested tb.Events) {
	t.Helper()
	events := s.turn(t, "SUBAGENT "+task)
	call := tb.Of[event.ToolStarted](events)[0]
	ids, blocks := []string{}, map[string]string{}
	for _, data := range events {
		parent := ""
		switch d := data.(type) {
		case event.TextDelta:
			blocks[d.ID] += d.Text
		case event.SubagentText:
			parent = d.ParentID
		case event.SubagentReasoning:
			parent = d.ParentID
		case event.ToolStarted:
			if parent = d.ParentID; parent != "" {
				ids = append(ids, d.ID)
			}
		case event.ToolFinished:
			if d.ID == call.ID {
				end = d
			} else if slices.Contains(ids, d.ID) {
				parent = call.ID
			}
		}
		if parent != "" {
			if nested = append(nested, data); parent != call.ID || end.ID != "" {
				t.Errorf("%+v is not inside the call %s", data, call.ID)
			}
		}
	}
	// Codex asks its model again if the subagent ends during the answer, and the scripted model then repeats itself.
	texts := slices.Compact(slices.Sorted(maps.Values(blocks)))
	if end.ID == "" || end.IsError || len(texts) != 1 || !strings.HasPrefix(events.Text(), "Tool said: ") {
		t.Errorf("want the call's end, and only the agent's own text: %+v", events)
	}
	tb.Equal(t, "the agent's reasoning", tb.Of[event.ReasoningDelta](events), nil)
	return end, nested
}

func checkSubagent(t *testing.T, s *subject) {
	end, nested := s.delegated(t, "SHELL echo from-below; exit 3")
	tb.Contains(t, "its command", string(tb.Only[event.ToolStarted](t, nested).Input), "echo from-below")
	finished := tb.Only[event.ToolFinished](t, nested)
	tb.Equal(t, "its output", strings.TrimSpace(finished.Output), "from-below")
	tb.Equal(t, "its exit code", finished.ExitCode, new(3))
	tb.Contains(t, "its text", tb.Only[event.SubagentText](t, nested).Text, "Tool said: ", "from-below")
	tb.Contains(t, "the call's output", end.Output, "from-below")

	_, nested = s.delegated(t, "WRITE /workspace/below.txt words")
	tb.Contains(t, "its diff", tb.Only[event.ToolStarted](t, nested).Diff, "+++ b/below.txt\n", "\n+words\n")
	tb.Equal(t, "its file", tb.Shell(t, s.box, "cat below.txt; rm below.txt"), "words\n")

	_, nested = s.delegated(t, "THINK")
	tb.Contains(t, "its reasoning", tb.Only[event.SubagentReasoning](t, nested).Text, "Planning")
}

func checkCancelSubagent(t *testing.T, s *subject) {
	marker := tb.Marker()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	s.cancelled(t, "SUBAGENT SHELL true; sleep "+marker, func(data event.Data, cancel context.CancelFunc) {
		if started, ok := data.(event.ToolStarted); ok && started.ParentID != "" {
			watcher.Go(func() {
				defer cancel()
				tb.Eventually(t, "the command runs", func() bool { return tb.Sleepers(marker) == 1 })
			})
		}
	})
	tb.Eventually(t, "the command has ended", func() bool { return tb.Sleepers(marker) == 0 })
}

// prompted runs a turn that must complete.
func (s *subject) prompted(t *testing.T, prompt driver.Prompt) (events tb.Events, result driver.Result) {
	t.Helper()
	s.renewPermit()
	result, err := s.session.Turn(t.Context(), prompt, func(data event.Data) { events = append(events, data) })
	tb.Check(t, err)
	return events, result
}

// effort returns what reaches the model of a turn's effort.
func (s *subject) effort(t *testing.T, effort event.Effort) string {
	t.Helper()
	events, _ := s.prompted(t, driver.Prompt{Message: "EFFORT", Effort: effort})
	return strings.TrimPrefix(events.Text(), "Effort: ")
}

// An effort holds for one turn, and not in a resumed session either.
func checkEffort(t *testing.T, s *subject) {
	s.needs(t, driver.Effort)
	usual := s.effort(t, "")
	tb.Equal(t, "low", s.effort(t, event.LowEffort), "low")
	tb.Equal(t, "none after low", s.effort(t, ""), usual)
	tb.Equal(t, "high", s.effort(t, event.HighEffort), "high")
	tb.Equal(t, "none after high", s.effort(t, ""), usual)
	unusual := event.MediumEffort
	if usual == string(unusual) {
		unusual = event.LowEffort
	}
	tb.Equal(t, string(unusual), s.effort(t, unusual), string(unusual))
	s.restart(t, driver.Options{Session: s.session.ID()})
	tb.Equal(t, "none after a resume", s.effort(t, ""), usual)
}

// checkOtherModel goes on from [checkCompaction].
func checkOtherModel(t *testing.T, s *subject) {
	for effort, want := range s.OtherEfforts {
		tb.Equal(t, string(effort), s.effort(t, effort), want)
	}
	s.checkDiffsOf(t, s.OtherEdits)
	_, nested := s.delegated(t, "TEXT")
	tb.Equal(t, "a subagent's text", tb.Only[event.SubagentText](t, nested).Text, tb.Greeting)
}

func checkCompactOnDemand(t *testing.T, s *subject) {
	s.needs(t, driver.Compaction)
	const oldOutput = "said-before-that"
	s.turn(t, "SHELL printf said-%s-that before")
	s.turn(t, "TEXT")
	calls := len(s.model.Requests(oldOutput))
	events, result := s.prompted(t, driver.Prompt{Compact: true})
	tb.Equal(t, "events", events, tb.Events{driver.Compacted})
	tb.Equal(t, "remembered", result.Remembered, true)
	calls = len(s.model.Requests(oldOutput)) - calls
	if calls == 0 || result.Context.UsedTokens == 0 || result.Context.MaxTokens == 0 {
		t.Errorf("after %d calls to the model, got %+v", calls, result)
	}
	s.restart(t, driver.Options{Session: s.session.ID()})
	s.turn(t, "TEXT after a compaction on demand")
	tb.Equal(t, "has the old output", s.model.Last("a compaction on demand").Has(oldOutput), false)
}
