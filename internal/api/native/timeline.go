package native

import (
	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/timeline"
	"github.com/berth/berth/internal/base/phase"
)

// addTimeline fills in the part of a turn's record that says where its time went.
func addTimeline(turn *berth.Turn, line timeline.Timeline) {
	total := func(kind phase.Kind) int64 { return line.Totals[kind].Milliseconds() }
	turn.StartedAt, turn.SpansOmitted, turn.Spans = line.Start, line.Omitted, make([]berth.Span, len(line.Spans))
	turn.Timing = berth.Timing{
		TotalMS: line.End.Sub(line.Start).Milliseconds(), QueuedMS: total(phase.Queued), WakingMS: total(phase.Waking), StartingMS: total(phase.Starting),
		ModelMS: total(timeline.Model), ToolsMS: total(timeline.Tool), WaitingMS: total(timeline.Waiting), CheckpointMS: total(phase.Checkpoint),
		OtherMS: total(timeline.Other),
	}
	for i, s := range line.Spans {
		turn.Spans[i] = berth.Span{
			Kind: string(s.Kind), Name: s.Name, ID: s.ID, ParentID: s.ParentID,
			StartedAt: s.Start, DurationMS: s.Duration().Milliseconds(), Running: s.Running, Failed: s.Failed,
		}
	}
}
