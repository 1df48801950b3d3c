package fleet

import (
	"context"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/tenant"
)

// takeShare counts s among the live sandboxes of the tenant of ctx. At the tenant's limit it
// parks one of that tenant's own, and until deadline waits for one that will soon be idle.
func (f *Fleet) takeShare(ctx context.Context, s *slot, deadline time.Time) error {
	limit, err := f.cfg.TenantLive(ctx)
	most := limit
	if s.spare != nil {
		most-- // The last place is for real work.
	}
	for id := tenant.Of(ctx); err == nil; {
		f.mu.Lock()
		if limit == 0 || f.room.shares[id] < most {
			f.room.shares[id]++
			s.tenant = id
			f.mu.Unlock()
			return nil
		}
		var parked <-chan struct{}
		var again <-chan time.Time
		if time.Now().Before(deadline) {
			if parked = f.parkOneLocked(id); f.soonIdleLocked(id) {
				again = time.After(20 * time.Millisecond)
			}
		}
		f.mu.Unlock()
		if parked == nil && again == nil {
			return fault.Busy.New("sandbox_limit", "This tenant is at its limit of %d live sandboxes, and all are at work. Try again shortly.", limit)
		}
		select {
		case <-parked:
		case <-again:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// soonIdleLocked reports whether a sandbox of a tenant's has only brief users.
func (f *Fleet) soonIdleLocked(id string) bool {
	for _, s := range f.slots {
		if s.tenant == id && s.soonIdle() {
			return true
		}
	}
	return false
}

// parkOneLocked returns a channel that is closed once one of a tenant's sandboxes has been parked; or nil.
func (f *Fleet) parkOneLocked(id string) <-chan struct{} {
	for _, s := range f.slots {
		if s.tenant == id && s.parked != nil {
			return s.parked
		}
	}
	idle := f.firstIdleLocked(func(s *slot) bool { return s.tenant == id })
	if idle == nil || f.closed {
		return nil
	}
	f.parkLocked(idle)
	return idle.parked
}

func (f *Fleet) giveShare(s *slot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.room.shares[s.tenant]--; f.room.shares[s.tenant] == 0 {
		delete(f.room.shares, s.tenant)
	}
	s.tenant = ""
}
