package fleet

import (
	"context"
	"time"
)

const (
	// placeMemory is what must be free for one more sandbox, which is about what a CLI takes as it starts.
	placeMemory = 256e6
	// growTime is how long a new sandbox that is at work counts as placeMemory, on top of what it has taken so far.
	growTime = 5 * time.Second
	// memoryInterval is how often the free memory is looked at when nothing else happens.
	memoryInterval = time.Second
)

// capacityLocked returns how many sandboxes may be live now. It is at least one, and is less than are live if memory is short.
func (f *Fleet) capacityLocked() int {
	if f.cfg.MemoryReserve == 0 {
		return f.cfg.MaxLive
	}
	free := f.cfg.FreeMemory() - f.cfg.MemoryReserve
	if free < 0 {
		free -= placeMemory - 1 // Round down.
	}
	growing := f.countLocked((*slot).growing)
	return int(max(1, min(int64(f.cfg.MaxLive), int64(f.admitted-growing)+free/placeMemory)))
}

// growing reports whether s may not yet have taken its memory.
func (s *slot) growing() bool {
	return s.admitted && !s.idle() && s.state != stopping && time.Since(s.admittedAt) < growTime
}

// watchMemory parks idle sandboxes when memory runs short, and admits those that wait when it comes back, until ctx ends.
func (f *Fleet) watchMemory(ctx context.Context) {
	for f.cfg.MemoryReserve > 0 {
		select {
		case <-time.After(memoryInterval):
		case <-ctx.Done():
			return
		}
		f.mu.Lock()
		if f.admitted > 0 {
			f.balanceLocked()
		}
		f.mu.Unlock()
	}
}
