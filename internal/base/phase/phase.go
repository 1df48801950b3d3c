// Package phase notes where some work's time goes. The work's context carries a [Recorder], so the code that waits
// need not know for whom.
package phase

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// A Kind is what the time is spent on. Its value is stored, and is in the API.
type Kind string

// The kinds.
const (
	Queued     Kind = "queued"
	Waking     Kind = "waking"
	Starting   Kind = "starting"
	Checkpoint Kind = "checkpoint"
)

// A Phase is one stretch of time. It is stored as JSON.
type Phase struct {
	Kind  Kind      `json:"kind"`
	Name  string    `json:"name,omitempty"` // what is waited for
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"` // zero while it lasts
}

func (p Phase) length() time.Duration { return p.End.Sub(p.Start) }

const (
	// resolution is the shortest phase, and the shortest gap between two like ones, that is kept.
	resolution = time.Millisecond
	// maxPhases is how many a recorder keeps. Past that it forgets the shortest.
	maxPhases = 1000
)

// A Recorder holds the phases of one piece of work. It is safe for concurrent use, and its zero value is empty.
type Recorder struct {
	mu      sync.Mutex
	ended   []Phase
	running []*Phase
}

type recorderKey struct{}

// With returns a context whose phases go to r.
func With(ctx context.Context, r *Recorder) context.Context {
	return context.WithValue(ctx, recorderKey{}, r)
}

// Begin starts a phase, if ctx has a recorder. Only the first call of end counts.
func Begin(ctx context.Context, kind Kind, name string) (end func()) {
	r, ok := ctx.Value(recorderKey{}).(*Recorder)
	if !ok {
		return func() {}
	}
	p := &Phase{Kind: kind, Name: name, Start: time.Now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = append(r.running, p)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if i := slices.Index(r.running, p); i >= 0 {
			r.running, p.End = slices.Delete(r.running, i, i+1), time.Now()
			r.addLocked(*p)
		}
	}
}

// Add records phases that have ended.
func (r *Recorder) Add(phases ...Phase) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range phases {
		r.addLocked(p)
	}
}

func (r *Recorder) addLocked(p Phase) {
	if p.length() < resolution {
		return
	}
	if n := len(r.ended); n > 0 {
		if last := &r.ended[n-1]; last.Kind == p.Kind && last.Name == p.Name && p.Start.Sub(last.End).Abs() < resolution {
			last.End = p.End
			return
		}
	}
	if r.ended = append(r.ended, p); len(r.ended) > maxPhases {
		shortest := slices.Index(r.ended, slices.MinFunc(r.ended, func(a, b Phase) int { return cmp.Compare(a.length(), b.length()) }))
		r.ended = slices.Delete(r.ended, shortest, shortest+1)
	}
}

// Ended returns the phases that have ended.
func (r *Recorder) Ended() []Phase {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ended)
}

// All is Ended with those that still last.
func (r *Recorder) All() []Phase {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := slices.Clone(r.ended)
	for _, p := range r.running {
		all = append(all, *p)
	}
	return all
}
