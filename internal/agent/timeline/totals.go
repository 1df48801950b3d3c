package timeline

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/base/phase"
)

// precedence says whose a moment is when spans overlap: the first kind here that has one. A tool comes last, since its
// span holds the wait for its approval, a wake after that, and the model calls of its subagent.
var precedence = []phase.Kind{phase.Checkpoint, phase.Waking, phase.Starting, Model, Waiting, phase.Queued, Tool}

// totals shares out the time from start to end, within which all spans lie.
func totals(start, end time.Time, spans []Span) map[phase.Kind]time.Duration {
	type edge struct {
		at         time.Time
		rank, step int
	}
	edges := make([]edge, 0, 2*len(spans))
	for _, s := range spans {
		if rank := slices.Index(precedence, s.Kind); rank >= 0 { // A later version may have stored other kinds.
			edges = append(edges, edge{s.Start, rank, +1}, edge{s.End, rank, -1})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return a.at.Compare(b.at) })

	sums, open, last := make(map[phase.Kind]time.Duration), make([]int, len(precedence)), start
	for _, e := range edges {
		kind := Other
		if rank := slices.IndexFunc(open, func(n int) bool { return n > 0 }); rank >= 0 {
			kind = precedence[rank]
		}
		sums[kind] += e.at.Sub(last)
		open[e.rank] += e.step
		last = e.at
	}
	sums[Other] += end.Sub(last)
	return sums
}
