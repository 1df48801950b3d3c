package eventlog

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/storage/db"
)

// Joined returns the events of consecutive turns, but none after lastSeq, with a list for each turn.
// A run of one block's deltas is one event, which has the seq and the time of the first. Retracted blocks, tools' live
// output and what came between turns are left out.
func (l *Log) Joined(ctx context.Context, turns []db.Turn, lastSeq int64) (lists [][]event.Event, _ error) {
	var j joiner
	for after := turns[0].FirstSeq - 1; after < lastSeq && len(lists) < len(turns); {
		page, err := l.db.EventsUpTo(ctx, turns[0].ChatKey, after, lastSeq)
		if err != nil {
			return nil, err
		}
		if len(page) == 0 {
			return nil, db.ErrChatDeleted
		}
		for _, stored := range page {
			if after = stored.Seq; len(j.events) == 0 && stored.Type != (event.TurnStarted{}).Type() {
				continue
			}
			if err := j.add(stored); err != nil {
				return nil, err
			}
			if stored.Type == (event.TurnFinished{}).Type() {
				lists, j.events = append(lists, j.events), nil
			}
		}
	}
	if j.endRun(); len(j.events) > 0 {
		lists = append(lists, j.events)
	}
	return lists, nil
}

// A joiner collects the events of a turn.
type joiner struct {
	events []event.Event
	// If the last event is a delta, these are its type, its block, and its text with that of the deltas since.
	kind, block string
	text        strings.Builder
}

func (j *joiner) add(stored db.Event) error {
	switch stored.Type {
	case event.ToolOutput{}.Type():
		return nil
	case j.kind: // Most events end here, so only what is needed of them is decoded.
		var delta event.TextDelta
		if err := json.Unmarshal(stored.JSON, &delta); err != nil {
			return err
		}
		if delta.ID == j.block {
			j.text.WriteString(delta.Text)
			return nil
		}
	}
	j.endRun()
	var e event.Event
	if err := e.UnmarshalJSON(stored.JSON); err != nil {
		return err
	}
	if retracted, ok := e.Data.(event.BlockRetracted); ok {
		j.events = slices.DeleteFunc(j.events, func(earlier event.Event) bool {
			block, _, ok := deltaOf(earlier)
			return ok && block == retracted.ID
		})
		return nil
	}
	if block, text, ok := deltaOf(e); ok {
		j.kind, j.block = stored.Type, block
		j.text.WriteString(text)
	}
	j.events = append(j.events, e)
	return nil
}

func (j *joiner) endRun() {
	switch j.kind {
	case event.TextDelta{}.Type():
		j.events[len(j.events)-1].Data = event.TextDelta{ID: j.block, Text: j.text.String()}
	case event.ReasoningDelta{}.Type():
		j.events[len(j.events)-1].Data = event.ReasoningDelta{ID: j.block, Text: j.text.String()}
	}
	j.kind = ""
	j.text.Reset()
}

func deltaOf(e event.Event) (block, text string, ok bool) {
	switch d := e.Data.(type) {
	case event.TextDelta:
		return d.ID, d.Text, true
	case event.ReasoningDelta:
		return d.ID, d.Text, true
	}
	return "", "", false
}
