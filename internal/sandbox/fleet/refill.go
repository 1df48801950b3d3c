package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

const (
	pollInterval = 50 * time.Millisecond
	// idlePolls is how many polls in a row must find spare CPU. One is too few: a chat's first message often follows its creation at once.
	idlePolls = 3
	// turnStartup is the longest that a turn is expected to take to its first text.
	turnStartup = 3 * time.Second
	maxIdleWait = 10 * time.Second
)

// refill starts spares one at a time, until ctx ends.
func (f *Fleet) refill(ctx context.Context) {
	for f.nextDue(ctx) != nil {
		f.awaitIdleCPU(ctx)
		k := f.nextDue(ctx)
		if k == nil {
			return
		}
		f.mu.Lock()
		f.pool.noteStart(k.tenant)
		f.mu.Unlock()
		if err := f.startSpare(tenant.With(ctx, k.tenant), k); err != nil {
			slog.Debug("cannot start a spare", "code", fault.Code(err)) // A chat of this kind gets the full error from its own start.
			f.mu.Lock()
			k.due = 0 // Do not retry until the kind is requested again.
			f.mu.Unlock()
		}
	}
}

// nextDue waits for a kind that lacks a spare. It returns nil once ctx has ended.
func (f *Fleet) nextDue(ctx context.Context) *kind {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ctx.Err() == nil {
		if k := f.pool.next(); k != nil {
			return k
		}
		_ = f.waitLocked(ctx, &f.pool.wanted)
	}
	return nil
}

// awaitIdleCPU waits until starting a resident would not slow a turn: no turn or warm-up is running, or a core is idle
// (two cores during a turn's startup). It gives up after maxIdleWait, so that a busy machine still gets spares.
func (f *Fleet) awaitIdleCPU(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxIdleWait)
	defer cancel()
	for polls := 0; polls < idlePolls; polls++ {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return
		}
		f.mu.Lock()
		working, began := f.countLocked(func(s *slot) bool { return s.leasedFor(Turn | WarmUp) }), f.pool.lastTurn
		f.mu.Unlock()
		if idle := idleCores(); working > 0 && (idle < 1 || idle < 2 && time.Since(began) < turnStartup) {
			polls = -1
		}
	}
}

func idleCores() int {
	var load float64
	runnable := 1 // this thread included
	text, _ := os.ReadFile("/proc/loadavg")
	_, _ = fmt.Sscanf(string(text), "%f %f %f %d/", &load, &load, &load, &runnable)
	return runtime.NumCPU() - runnable + 1
}

// startSpare adds a spare to a kind, if live capacity, disk space and pool memory allow. A spare has no database record,
// so it does not prevent the deletion of its snapshot.
func (f *Fleet) startSpare(ctx context.Context, k *kind) error {
	if f.cfg.Disk.Level().Short() || f.Draining() {
		return errNoRoom
	}
	record := newRecord(ctx, k.Snapshot)
	l, err := f.enter(ctx, record.ID, WarmUp)
	if err != nil {
		return err
	}
	s, memory := l.slot, int64(0)
	f.mu.Lock()
	s.spare = &spare{record: record} // Nobody else knows its id, so no step is under way.
	f.mu.Unlock()
	if err = l.Wake(ctx); err == nil {
		memory, err = f.host.warm(ctx, l.Instance, func() error {
			if k.Start == nil {
				return nil
			}
			return k.Start(ctx, l)
		})
	}
	if err != nil {
		defer l.Release()
		return errors.Join(err, f.step(context.WithoutCancel(ctx), s, stopping, func() error { return f.discard(s) }))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s.spare.memory, k.tooBig = memory, memory > f.cfg.PoolMemory
	k.spares, k.due = append(k.spares, s), k.due-1
	l.releaseLocked(time.Now())
	if !slices.Contains(f.pool.kinds, k) && s.idle() {
		f.parkLocked(s)
	}
	f.fitLocked()
	return nil
}

// fitLocked discards spares until the pool is within PoolMemory. It favours each tenant's first spare over any tenant's second, and so
// on, and then the most recently used kinds.
func (f *Fleet) fitLocked() {
	type ranked struct {
		*slot
		kind *kind
		rank int
	}
	var spares []ranked
	counts := make(map[string]int)
	for _, k := range f.pool.kinds {
		for _, s := range k.spares {
			counts[k.tenant]++
			spares = append(spares, ranked{s, k, counts[k.tenant]})
		}
	}
	slices.SortStableFunc(spares, func(a, b ranked) int { return a.rank - b.rank })
	room := f.cfg.PoolMemory
	for _, s := range spares {
		if s.spare.memory <= room {
			room -= s.spare.memory
		} else {
			f.parkLocked(s.slot)
			s.kind.due = 0
		}
	}
}
