package timeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/agent/timeline"
	"github.com/berth/berth/internal/base/phase"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func at(ms int) time.Time { return time.UnixMilli(1e12 + int64(ms)) }

// log reads milestones such as "10 tool.started a". A fourth word is the kind.
func log(lines ...string) (list []db.Milestone) {
	for _, line := range lines {
		var m db.Milestone
		var ms int
		_, _ = fmt.Sscan(line, &ms, &m.Type, &m.ID, &m.Kind)
		m.Time = at(ms)
		list = append(list, m)
	}
	return list
}

func during(kind phase.Kind, from, to int) phase.Phase {
	return phase.Phase{Kind: kind, Start: at(from), End: at(to)}
}

func totals(line timeline.Timeline) map[phase.Kind]int64 {
	ms := make(map[phase.Kind]int64)
	for kind, sum := range line.Totals {
		if sum != 0 {
			ms[kind] = sum.Milliseconds()
		}
	}
	return ms
}

func TestEachMomentCountsOnce(t *testing.T) {
	type want = map[phase.Kind]int64
	for name, c := range map[string]struct {
		log    []db.Milestone
		phases []phase.Phase
		want   want
	}{
		"parallel tools": {
			log:  log("10 tool.started a", "20 tool.started b", "50 tool.finished a", "70 tool.finished b", "100 turn.finished"),
			want: want{"tool": 60, "other": 40},
		},
		"an approval, and a wake after it": {
			log:    log("0 tool.started a", "10 call.requested c approval", "60 call.answered c", "100 tool.finished a", "100 turn.finished"),
			phases: []phase.Phase{during(phase.Checkpoint, 5, 10), during(phase.Queued, 60, 70), during(phase.Waking, 70, 90)},
			want:   want{"tool": 15, "checkpoint": 5, "waiting": 50, "queued": 10, "waking": 20},
		},
		"a tool of the client's": {
			log:  log("0 tool.started a", "10 call.requested c tool", "90 call.answered c", "100 tool.finished a", "100 turn.finished"),
			want: want{"tool": 100},
		},
		"a subagent's model calls": {
			log:    log("0 tool.started a", "100 tool.finished a", "100 turn.finished"),
			phases: []phase.Phase{during(timeline.Model, 10, 50), during(timeline.Model, 40, 90)},
			want:   want{"tool": 20, "model": 80},
		},
		"still running": {
			log:    log("50 tool.started a"),
			phases: []phase.Phase{{Kind: timeline.Model, Start: at(150)}},
			want:   want{"other": 50, "tool": 100, "model": 50},
		},
		"clocks that differ": {
			log:    log("50 tool.started a", "40 tool.finished a", "100 turn.finished"),
			phases: []phase.Phase{during(phase.Waking, -10, 10), during(phase.Checkpoint, 90, 120)},
			want:   want{"waking": 10, "checkpoint": 10, "other": 80},
		},
	} {
		line := timeline.New(timeline.Sources{Milestones: append(log("0 turn.started"), c.log...), Phases: c.phases, Now: at(200)})
		tb.Equal(t, name, totals(line), c.want)
	}
}

func TestALongTurnListsItsLongestSpans(t *testing.T) {
	milestones := log("0 turn.started")
	for i := range 3000 {
		milestones = append(milestones, log(fmt.Sprint(10*i, " tool.started a"), fmt.Sprint(10*i+1+i%3, " tool.finished a"))...)
	}
	milestones[len(milestones)-2].Name = strings.Repeat("€", 100)
	line := timeline.New(timeline.Sources{Milestones: milestones, Now: at(30_000)})
	tb.Equal(t, "listed, omitted and counted", []int{len(line.Spans), line.Omitted, int(totals(line)["tool"])}, []int{1000, 2000, 6000})
	for i, s := range line.Spans {
		if !s.Start.Equal(at(30*i+20)) || s.Duration() != 3*time.Millisecond {
			t.Fatalf("span %d is %+v", i, s)
		}
	}
	tb.Equal(t, "a long name", line.Spans[999].Name, strings.Repeat("€", 66))
}
