// Package pool keeps spare sandboxes, with their CLI started, for the kinds of
// chat that have been made recently. A spare is used once.
package pool

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

const (
	maxKinds  = 64
	maxOfKind = 4 // spares; a kind gets one more each time that it runs out
)

// Config is what a pool needs.
type Config struct {
	Fleet  *fleet.Fleet
	Memory int64 // the most that the spares may hold together, in bytes; zero turns the pool off
	// LastTurn reports whether a turn is running, and when the last one began.
	LastTurn func() (running bool, began time.Time)
}

// A Kind is a sort of chat. Any spare of it will do for any chat of it.
type Kind struct {
	// Key stands for the snapshot, and all that the CLI reads only when it starts.
	Key      string
	Tenant   string
	Snapshot store.Snapshot
	// Start starts the CLI in a spare.
	Start func(context.Context, *fleet.Live) error
	// Rare says that the chat may well be the only one of its kind, so spares wait for a second.
	Rare bool
}

type kind struct {
	Kind
	spares []*spare // oldest first
	want   int
	served bool // It has given out a spare.
	tooBig bool // One spare of it is more than the whole budget.
	due    int  // how many are still to be started
}

type spare struct {
	id     string
	memory int64
	gone   chan struct{} // closed when it leaves the pool
}

// A Pool is safe for concurrent use.
type Pool struct {
	cfg    Config
	cancel context.CancelFunc
	work   sync.WaitGroup
	wake   chan struct{}

	mu    sync.Mutex
	kinds []*kind // the most recently used first
}

// Open returns an empty pool.
func Open(ctx context.Context, cfg Config) *Pool {
	p := &Pool{cfg: cfg, wake: make(chan struct{}, 1)}
	ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.work.Go(func() { p.refill(ctx) })
	return p
}

// Close ends the spares, and waits.
func (p *Pool) Close() {
	p.cancel()
	p.work.Wait()
}

// Take returns the id of a live sandbox of a kind, or "" if none is ready. Either way it has the kind refilled.
func (p *Pool) Take(ctx context.Context, wanted Kind) (string, error) {
	if p.cfg.Memory == 0 {
		return "", nil
	}
	s := p.pop(wanted)
	select {
	case p.wake <- struct{}{}:
	default:
	}
	if s == nil {
		return "", nil
	}
	defer close(s.gone)
	if taken, err := p.cfg.Fleet.TakeSpare(ctx, s.id); !taken {
		return "", err
	}
	return s.id, nil
}

func (p *Pool) pop(wanted Kind) (s *spare) {
	p.mu.Lock()
	defer p.mu.Unlock()
	k := &kind{Kind: wanted}
	i := slices.IndexFunc(p.kinds, func(k *kind) bool { return k.Key == wanted.Key && k.Tenant == wanted.Tenant })
	if i >= 0 {
		k = p.kinds[i]
		p.kinds = slices.Delete(p.kinds, i, i+1)
	} else if len(p.kinds) == maxKinds {
		for last := p.kinds[maxKinds-1]; len(last.spares) > 0; {
			last.dropOldest()
		}
		p.kinds = p.kinds[:maxKinds-1]
	}
	p.kinds = slices.Insert(p.kinds, 0, k)
	switch {
	case len(k.spares) > 0:
		s, k.spares, k.served = k.spares[0], k.spares[1:], true
	case k.tooBig:
		k.want = 0
	case k.served && k.due > 0:
		k.want = min(k.want+1, maxOfKind)
	case i >= 0 || !k.Rare:
		k.want = 1
	}
	k.due = k.want - len(k.spares)
	return s
}

func (k *kind) dropOldest() {
	close(k.spares[0].gone)
	k.spares = k.spares[1:]
}

// Count returns how many spares are ready, and how many are still to be started.
func (p *Pool) Count() (ready, starting int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range p.kinds {
		ready, starting = ready+len(k.spares), starting+max(0, k.due)
	}
	return ready, starting
}

// refill starts spares one at a time, the most recently used kind first, until ctx ends.
func (p *Pool) refill(ctx context.Context) {
	for ctx.Err() == nil {
		if p.next() == nil {
			select {
			case <-p.wake:
			case <-ctx.Done():
			}
			continue
		}
		p.awaitLull(ctx)
		if k := p.next(); k != nil {
			if err := p.start(ctx, k); err != nil && ctx.Err() == nil && !fault.Busy.Is(err) {
				slog.Debug("cannot start a spare", "code", fault.Code(err)) // A chat of that kind is told the cause.
			}
		}
	}
}

func (p *Pool) next() *kind {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.kinds, func(k *kind) bool { return k.due > 0 }); i >= 0 {
		return p.kinds[i]
	}
	return nil
}

func (p *Pool) start(ctx context.Context, k *kind) error {
	ctx = tenant.With(ctx, k.Tenant)
	s := &spare{gone: make(chan struct{})}
	id, live, release, err := p.cfg.Fleet.StartSpare(ctx, k.Snapshot)
	if err == nil {
		defer release()
		defer live.Yield()()
		if s.id, err = id, k.Start(ctx, live); err == nil {
			s.memory, err = memoryOf(ctx, live.Sandbox)
		}
		p.work.Go(func() { p.watch(ctx, k, s, live) })
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	k.tooBig = s.memory > p.cfg.Memory
	if k.due--; err != nil || !slices.Contains(p.kinds, k) || k.tooBig {
		k.due = 0 // until its next chat
		close(s.gone)
		return err
	}
	k.spares = append(k.spares, s)
	p.fitLocked()
	return nil
}

// fitLocked keeps the spares within the budget, at the cost of the kinds that were used longest ago.
func (p *Pool) fitLocked() {
	room := p.cfg.Memory
	for _, k := range p.kinds {
		for i := 0; i < len(k.spares); {
			if k.spares[i].memory <= room {
				room, i = room-k.spares[i].memory, i+1
				continue
			}
			close(k.spares[i].gone)
			k.spares, k.due = slices.Delete(k.spares, i, i+1), 0
		}
	}
}

// watch owns a spare until it has been taken, or is gone.
func (p *Pool) watch(ctx context.Context, k *kind, s *spare, live *fleet.Live) {
	select {
	case <-s.gone:
	case <-live.Done(): // It has been idle for too long, or its place was needed.
	case <-ctx.Done():
	}
	p.cfg.Fleet.DropSpare(s.id)
	p.mu.Lock()
	defer p.mu.Unlock()
	k.spares = slices.DeleteFunc(k.spares, func(other *spare) bool { return other == s })
}
