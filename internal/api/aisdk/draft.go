package aisdk

import (
	"fmt"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/api/prose"
)

// A piece is a notice, or a run of one block's text or reasoning. The pieces of
// a step are its draft, which is kept so that a retraction can rewrite it.
type piece struct {
	seq         int64 // of its first event
	kind, block string
	text        []byte
	notice      *event.Notice
}

// write sends a piece. The chunk reset-step removes every part of the current
// step, so a piece begins a new step after parts that must stay.
func (t *translator) write(p piece) {
	if t.fixed {
		t.endStep()
	}
	t.step()
	switch last := len(t.draft) - 1; {
	case p.notice != nil && last < 0:
		t.fixed = true
	case p.notice == nil && last >= 0 && t.draft[last].kind == p.kind && t.draft[last].block == p.block:
		t.draft[last].text = append(t.draft[last].text, p.text...)
	default:
		t.draft = append(t.draft, p)
	}
	switch {
	case p.notice != nil: // A reset may send it again, which its id shows.
		t.emit(chunk{Type: "data-notice", ID: fmt.Sprint("notice_", p.seq), Data: p.notice})
	case p.kind == "reasoning":
		t.delta(p.seq, p.kind, p.block, string(p.text))
	default:
		if text := t.prose.Next(event.TextDelta{ID: p.block, Text: string(p.text)}); text != "" {
			t.delta(p.seq, p.kind, "", text)
		}
	}
}

// retract resets the step, and resends its remaining pieces. A client that cannot reset keeps the retracted
// block, so the part of the retry that repeats it is not sent.
func (t *translator) retract(d event.BlockRetracted) {
	if !t.resets {
		t.prose.Next(d)
		return
	}
	retracted := func(p piece) bool { return p.notice == nil && p.block == d.ID }
	if !slices.ContainsFunc(t.draft, retracted) {
		return
	}
	kept := slices.DeleteFunc(t.draft, retracted)
	t.endText()
	t.emit(chunk{Type: "reset-step"})
	t.draft, t.prose = nil, prose.Stream{}
	for _, p := range kept {
		t.write(p)
	}
}
