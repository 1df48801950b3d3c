package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

const (
	pollInterval = 50 * time.Millisecond
	// calmPolls is how many in a row must find nothing in the way. A chat's first message often follows it at once.
	calmPolls = 3
	// headStart is the time that a turn takes, at most, to get to its first text.
	headStart   = 3 * time.Second
	maxLullWait = 10 * time.Second
)

// openPool has spares started in the background, until f.stopPool is called.
func (f *Fleet) openPool(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var refilling sync.WaitGroup
	refilling.Go(func() { f.refill(ctx) })
	f.stopPool = func() {
		cancel()
		refilling.Wait()
	}
}

// refill starts spares one at a time, the most recently used kind first, until ctx ends.
func (f *Fleet) refill(ctx context.Context) {
	for f.nextDue(ctx) != nil {
		f.awaitLull(ctx)
		k := f.nextDue(ctx)
		if k == nil {
			return
		}
		if err := f.startSpare(tenant.With(ctx, k.tenant), k); err != nil {
			slog.Debug("cannot start a spare", "code", fault.Code(err)) // A chat of that kind is told the cause.
			f.mu.Lock()
			k.due = 0 // until it is asked for again
			f.mu.Unlock()
		}
	}
}

// nextDue waits for a kind that lacks a spare. It returns nil once ctx has ended.
func (f *Fleet) nextDue(ctx context.Context) *kind {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ctx.Err() == nil {
		if i := slices.IndexFunc(f.pool.kinds, func(k *kind) bool { return k.due > 0 }); i >= 0 {
			return f.pool.kinds[i]
		}
		_ = f.waitLocked(ctx, &f.pool.wanted)
	}
	return nil
}

// awaitLull waits until starting a resident would slow no turn: none runs or warms up, or a core is idle, or
// two while a turn has its head start. A machine that is never so calm still gets a spare now and then.
func (f *Fleet) awaitLull(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxLullWait)
	defer cancel()
	for calm := 0; calm < calmPolls; calm++ {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return
		}
		f.mu.Lock()
		working, began := f.countLocked(func(s *slot) bool { return s.leasedFor(Turn | WarmUp) }), f.pool.lastTurn
		f.mu.Unlock()
		if idle := idleCores(); working > 0 && (idle < 1 || idle < 2 && time.Since(began) < headStart) {
			calm = -1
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

// startSpare adds one to a kind, if there is room for it: among the live, on the disk and in the pool.
// A spare is on no record, so it keeps no snapshot from being deleted.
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
	l.releaseLocked()
	if !slices.Contains(f.pool.kinds, k) && s.idle() {
		f.parkLocked(s)
	}
	f.fitLocked()
	return nil
}

// fitLocked keeps the spares within their memory, at the cost of the kinds that were used longest ago.
func (f *Fleet) fitLocked() {
	room := f.cfg.PoolMemory
	for _, k := range f.pool.kinds {
		for _, s := range slices.Clone(k.spares) {
			if s.spare.memory <= room {
				room -= s.spare.memory
			} else {
				f.parkLocked(s)
				k.due = 0
			}
		}
	}
}
