package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
)

// The pool keeps spare sandboxes, with their resident started, for the kinds that have been asked for recently.
const (
	maxKinds  = 64
	maxOfKind = 4 // spares; a kind gets one more each time that it runs out
)

// A Kind is a sort of new sandbox. Any spare of it will do for any of one tenant's.
type Kind struct {
	// Key stands for the snapshot, and all that the resident reads only when it starts.
	Key      string
	Snapshot db.Snapshot
	// Start, if set, starts the resident of a spare. It returns once that is ready, or the lease is cancelled.
	Start func(context.Context, *Lease) error
	// Rare says that the sandbox may well be the only one of its kind, so spares wait for a second.
	Rare bool
}

type kind struct {
	Kind
	tenant string
	spares []*slot // that are ready, oldest first
	want   int
	due    int  // how many are still to be started
	served bool // It has given out a spare.
	tooBig bool // One spare of it is more than the whole budget.
}

// A spare is what a slot has in place of a stored record.
type spare struct {
	record db.Sandbox
	memory int64
}

// pool is guarded by Fleet.mu.
type pool struct {
	kinds    []*kind // the most recently used first
	wanted   signal  // of a spare that is due
	lastTurn time.Time
}

func (p *pool) remove(s *slot) {
	for _, k := range p.kinds {
		k.spares = slices.DeleteFunc(k.spares, func(other *slot) bool { return other == s })
	}
}

// CreateWarm is [Fleet.Create], but takes a spare if one is ready. Either way it has the kind refilled.
func (f *Fleet) CreateWarm(ctx context.Context, wanted Kind) (string, error) {
	id, err := f.takeSpare(ctx, wanted)
	if f.cfg.Metrics.PoolTake(id != ""); id != "" || err != nil {
		return id, err
	}
	return f.Create(ctx, wanted.Snapshot)
}

// takeSpare puts a spare on record, and returns its id; or "" if there is none.
func (f *Fleet) takeSpare(ctx context.Context, wanted Kind) (id string, _ error) {
	l := f.pop(ctx, wanted)
	if l == nil {
		return "", nil
	}
	defer l.Release()
	s := l.slot
	err := f.step(context.WithoutCancel(ctx), s, saving, func() error {
		if !f.host.alive(s.instance) {
			return f.discard(s)
		}
		record := s.spare.record
		record.CreatedAt, record.Node = db.Now(), f.cfg.Ownership.Fence()
		if err := f.cfg.DB.CreateSandbox(ctx, record); err != nil {
			return errors.Join(err, f.discard(s))
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		s.spare, id = nil, s.id
		return nil
	})
	return id, err
}

// pop returns a lease on the oldest spare of a kind, or nil.
func (f *Fleet) pop(ctx context.Context, wanted Kind) (l *Lease) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cfg.PoolMemory == 0 || f.closed {
		return nil
	}
	p, k := &f.pool, &kind{Kind: wanted, tenant: tenant.Of(ctx)}
	i := slices.IndexFunc(p.kinds, func(other *kind) bool { return other.Key == k.Key && other.tenant == k.tenant })
	if i >= 0 {
		k = p.kinds[i]
		p.kinds = slices.Delete(p.kinds, i, i+1)
	} else if len(p.kinds) == maxKinds {
		for _, s := range slices.Clone(p.kinds[maxKinds-1].spares) {
			f.parkLocked(s)
		}
		p.kinds = p.kinds[:maxKinds-1]
	}
	p.kinds = slices.Insert(p.kinds, 0, k)
	switch {
	case len(k.spares) > 0:
		l = f.addLeaseLocked(ctx, k.spares[0], Manage)
		k.spares, k.served = k.spares[1:], true
	case k.tooBig:
		k.want = 0
	case k.served && k.due > 0:
		k.want = min(k.want+1, maxOfKind)
	case i >= 0 || !k.Rare:
		k.want = 1
	}
	k.due = k.want - len(k.spares)
	p.wanted.notify()
	return l
}

// Spares returns how many are ready, and how many are still to be started.
func (f *Fleet) Spares() (ready, starting int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, k := range f.pool.kinds {
		ready, starting = ready+len(k.spares), starting+max(0, k.due)
	}
	return ready, starting
}
