// Package timeline works out where a turn's time went.
//
// Tools and waits for a person come from the turn's events, and the model's time from the records of its calls.
// Only the rest, its phases, is measured for the purpose.
package timeline

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/phase"
	"github.com/berth/berth/internal/storage/db"
)

// Limits of a timeline. docs/limits.md states them.
const (
	maxSpans = 1000
	maxName  = 200 // bytes of a name or an id, which the sandbox chooses
)

// The kinds of time besides those of package phase.
const (
	Tool    phase.Kind = "tool"
	Waiting phase.Kind = "waiting" // for a person
	Model   phase.Kind = "model"
	Other   phase.Kind = "other"
)

// A Span is a stretch of a turn's time. One that is Running ends at the present.
type Span struct {
	phase.Phase
	ID, ParentID    string
	ToolKind        event.ToolKind
	Running, Failed bool
}

// Duration returns how long it has taken.
func (s Span) Duration() time.Duration { return s.End.Sub(s.Start) }

// A Timeline describes one turn. All its times are whole milliseconds.
type Timeline struct {
	Start, End time.Time // from the message's arrival to the turn's end, or to the present
	Spans      []Span    // by start, with none for the model
	Omitted    int       // how many of the shortest were left out of Spans
	// Totals count each moment once, so they add up to the whole.
	Totals map[phase.Kind]time.Duration
}

// Sources are what is known of a turn.
type Sources struct {
	Arrived    time.Time // zero if that is unknown
	Milestones []db.Milestone
	Phases     []phase.Phase // with those of the kind Model
	Now        time.Time
}

// New returns a turn's timeline.
func New(from Sources) Timeline {
	t := Timeline{Start: from.Arrived, End: from.Now}
	var spans []Span
	for _, p := range from.Phases {
		spans = append(spans, Span{Phase: p})
	}
	spans = append(spans, pair(from.Milestones)...)
	finished := false
	for _, m := range from.Milestones {
		switch m.Type {
		case event.TurnStarted{}.Type():
			t.Start = cmp.Or(t.Start, m.Time)
		case event.TurnFinished{}.Type():
			t.End, finished = m.Time, true
		}
	}
	t.Start = round(cmp.Or(t.Start, t.End))
	t.End = later(t.Start, round(t.End))
	for i := range spans { // Nodes' clocks differ, and any may be set back.
		s := &spans[i]
		if s.End.IsZero() {
			s.End, s.Running = t.End, !finished
		}
		s.Start = t.clamp(s.Start)
		s.End = later(s.Start, t.clamp(s.End))
	}
	t.Totals = totals(t.Start, t.End, spans)
	t.Spans, t.Omitted = longest(slices.DeleteFunc(spans, func(s Span) bool { return s.Kind == Model }))
	return t
}

// pair returns the spans of tools, and of the calls that a person answers.
func pair(milestones []db.Milestone) (spans []Span) {
	tools, calls := make(map[string]int), make(map[string]int) // the index of each open span, by id
	begin := func(open map[string]int, kind phase.Kind, name string, m db.Milestone) *Span {
		open[m.ID] = len(spans)
		spans = append(spans, Span{Phase: phase.Phase{Kind: kind, Name: Clip(name), Start: m.Time}, ID: Clip(m.ID), ParentID: Clip(m.ToolID)})
		return &spans[len(spans)-1]
	}
	end := func(open map[string]int, m db.Milestone) {
		if i, ok := open[m.ID]; ok {
			spans[i].End, spans[i].Failed = m.Time, m.IsError
			delete(open, m.ID)
		}
	}
	for _, m := range milestones {
		switch m.Type {
		case event.ToolStarted{}.Type():
			begin(tools, Tool, m.Name, m).ToolKind = event.ToolKind(m.Kind)
		case event.ToolFinished{}.Type():
			end(tools, m)
		case event.CallRequested{}.Type():
			if event.CallKind(m.Kind).ForPerson() { // Any other is the work of a tool.
				begin(calls, Waiting, m.Kind, m)
			}
		case event.CallAnswered{}.Type():
			end(calls, m)
		}
	}
	return spans
}

// longest returns at most maxSpans, by start, and how many it has left out.
func longest(spans []Span) (_ []Span, omitted int) {
	if omitted = max(0, len(spans)-maxSpans); omitted > 0 {
		slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(b.Duration(), a.Duration()) })
		spans = spans[:maxSpans]
	}
	// Of two that start together, the longer may hold the other.
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Or(a.Start.Compare(b.Start), b.End.Compare(a.End)) })
	return spans, omitted
}

// Clip returns a tool's name or id as a span has it.
func Clip(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxName)], "") }

func round(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (t Timeline) clamp(at time.Time) time.Time {
	if at = round(at); at.After(t.End) {
		return t.End
	}
	return later(t.Start, at)
}
