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

// A Kind identifies interchangeable new sandboxes: within one tenant, any spare of the kind can serve any request for it.
type Kind struct {
	// Key identifies the snapshot, and all the configuration that the resident reads only at startup.
	Key      string
	Snapshot db.Snapshot
	// Start, if set, starts the resident of a spare. It returns once that is ready, or the lease is cancelled.
	Start func(context.Context, *Lease) error
	// Rare delays starting spares until the kind is requested a second time.
	Rare bool
}

type kind struct {
	Kind
	tenant string
	spares []*slot // ready spares, oldest first
	want   int
	due    int  // spares still to be started
	round  int  // when its tenant's last spare was started, or else its first was asked for
	served bool // A spare of this kind has been handed out.
	tooBig bool // One spare exceeds the pool's whole memory budget.
}

// A spare is a prestarted sandbox whose record is not in the database yet.
type spare struct {
	record db.Sandbox
	memory int64
}

// pool is guarded by Fleet.mu.
type pool struct {
	kinds    []*kind // the most recently used first
	wanted   signal  // notified when a spare is due
	lastTurn time.Time
	round    int
}

// next returns the kind whose spare is to be started, or nil. Tenants take turns, each with its most recently used kind first.
func (p *pool) next() (next *kind) {
	for _, k := range p.kinds {
		if k.due > 0 && (next == nil || k.round < next.round) {
			next = k
		}
	}
	return next
}

// noteStart sends a tenant to the back of the round.
func (p *pool) noteStart(tenant string) {
	p.round++
	for _, k := range p.kinds {
		if k.tenant == tenant {
			k.round = p.round
		}
	}
}

// roundOf returns a tenant's place in the round, which is the last if it has no kinds.
func (p *pool) roundOf(tenant string) int {
	if i := slices.IndexFunc(p.kinds, func(k *kind) bool { return k.tenant == tenant }); i >= 0 {
		return p.kinds[i].round
	}
	p.round++
	return p.round
}

// dropKind removes and returns the least recently used kind of the tenant that has the most.
func (p *pool) dropKind() *kind {
	counts, drop := make(map[string]int), 0
	for i, k := range p.kinds {
		if counts[k.tenant]++; counts[k.tenant] >= counts[p.kinds[drop].tenant] {
			drop = i
		}
	}
	k := p.kinds[drop]
	p.kinds = slices.Delete(p.kinds, drop, drop+1)
	return k
}

func (p *pool) remove(s *slot) {
	for _, k := range p.kinds {
		k.spares = slices.DeleteFunc(k.spares, func(other *slot) bool { return other == s })
	}
}

// CreateWarm is [Fleet.Create], but takes a spare if one is ready. Either way it schedules a refill of the kind.
func (f *Fleet) CreateWarm(ctx context.Context, wanted Kind) (string, error) {
	id, err := f.takeSpare(ctx, wanted)
	if f.cfg.Metrics.PoolTake(id != ""); id != "" || err != nil {
		return id, err
	}
	return f.Create(ctx, wanted.Snapshot)
}

// takeSpare stores the record of a ready spare and returns its id, or "" if there is none.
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
		f.reportLiveLocked(s)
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
	k.round = p.roundOf(k.tenant)
	i := slices.IndexFunc(p.kinds, func(other *kind) bool { return other.Key == k.Key && other.tenant == k.tenant })
	if i >= 0 {
		k = p.kinds[i]
		p.kinds = slices.Delete(p.kinds, i, i+1)
	} else if len(p.kinds) == maxKinds {
		for _, s := range p.dropKind().spares {
			f.parkLocked(s)
		}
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

// Spares returns how many spares are ready, and how many are still to be started.
func (f *Fleet) Spares() (ready, starting int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, k := range f.pool.kinds {
		ready, starting = ready+len(k.spares), starting+max(0, k.due)
	}
	return ready, starting
}
