package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/phase"
)

// errNoRoom is the error of a background start, which does not queue, when the server is at capacity.
var errNoRoom = fault.Busy.New("busy", "All of the server's sandboxes are live.")

// admit reserves capacity for s, which is starting. It queues until deadline, or not at all if that is zero. tenantLimit
// is how many live sandboxes the tenant may have; zero is no limit.
func (f *Fleet) admit(ctx context.Context, s *slot, tenant string, tenantLimit int64, deadline time.Time) error {
	defer phase.Begin(ctx, phase.Queued, "capacity")()
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.admitted {
		return nil
	}
	if err := f.awaitTenantLimitLocked(ctx, s, tenant, tenantLimit, deadline); err != nil {
		return err
	}
	s.tenant = tenant
	if err := f.awaitCapacityLocked(ctx, s, deadline); err != nil {
		return err
	}
	s.admitted = true
	f.admitted++
	return nil
}

// awaitTenantLimitLocked waits until a tenant is below its limit, parking one of the tenant's own sandboxes if needed.
func (f *Fleet) awaitTenantLimitLocked(ctx context.Context, s *slot, tenant string, tenantLimit int64, deadline time.Time) error {
	if tenantLimit == 0 {
		return nil
	}
	full := fault.Busy.New("sandbox_limit", "This tenant is at its limit of %d live sandboxes, and all are at work. Try again shortly.", tenantLimit)
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, full)
	defer cancel()
	if s.spare != nil {
		tenantLimit-- // A spare must not take the tenant's last live sandbox from real work.
	}
	own := func(other *slot) bool { return other.tenant == tenant }
	for int64(f.countLocked(own)) >= tenantLimit {
		switch {
		case f.closed:
			return f.Refusal()
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case f.countLocked(func(other *slot) bool { return own(other) && other.soonIdle() }) == 0:
			return full
		}
		f.freeLocked(1, own)
		_ = f.waitLocked(ctx, &f.room) // The next iteration handles the error.
	}
	return nil
}

// awaitCapacityLocked waits, in order of arrival, until one more sandbox may be live.
func (f *Fleet) awaitCapacityLocked(ctx context.Context, s *slot, deadline time.Time) error {
	busy := fault.Busy.New("busy", "All %d of the server's sandboxes are at work. Try again shortly.", f.cfg.MaxLive)
	switch shortfall := f.shortfallLocked() + 1; {
	case shortfall <= 0:
		return nil
	case deadline.IsZero():
		return errNoRoom
	case shortfall-f.countLocked((*slot).soonIdle) > f.cfg.MaxQueue:
		return busy
	}
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, busy)
	defer cancel()
	f.queue = append(f.queue, s)
	defer func() {
		f.queue = slices.DeleteFunc(f.queue, func(other *slot) bool { return other == s })
		f.room.notify()
	}()
	f.makeRoomLocked()
	for f.queue[0] != s || f.admitted >= f.cfg.MaxLive {
		if f.closed {
			return f.Refusal()
		}
		if err := f.waitLocked(ctx, &f.room); err != nil {
			return err
		}
	}
	return nil
}

// shortfallLocked returns by how many the admitted and queued sandboxes exceed MaxLive.
func (f *Fleet) shortfallLocked() int { return f.admitted + len(f.queue) - f.cfg.MaxLive }

// releaseCapacityLocked stops counting s towards MaxLive and its tenant's limit.
func (f *Fleet) releaseCapacityLocked(s *slot) {
	if s.admitted {
		f.admitted--
	}
	s.admitted, s.tenant = false, ""
	f.room.notify()
}

// makeRoomLocked starts freeing capacity for the queued sandboxes, as far as is possible now.
func (f *Fleet) makeRoomLocked() {
	f.room.notify()
	if shortfall := f.shortfallLocked(); shortfall > 0 {
		f.freeLocked(shortfall, func(*slot) bool { return true })
	}
}

// freeLocked ensures that n of the sandboxes that match among are being parked. Spares go first, then the longest idle,
// then those that are only warming up.
func (f *Fleet) freeLocked(n int, among func(*slot) bool) {
	var candidates []*slot
	for _, s := range f.slots {
		switch {
		case !s.admitted || !among(s):
		case len(s.leases) == 1 && s.leasedFor(parking):
			n--
		case s.idle(), len(s.leases) == 1 && s.leasedFor(WarmUp):
			candidates = append(candidates, s)
		}
	}
	rank := func(s *slot) int {
		if s.spare != nil {
			return 0
		}
		return 1 + len(s.leases)
	}
	slices.SortFunc(candidates, func(a, b *slot) int { return cmp.Or(rank(a)-rank(b), a.idleSince.Compare(b.idleSince)) })
	for _, s := range candidates[:max(0, min(n, len(candidates)))] {
		if s.idle() {
			f.parkLocked(s)
		} else {
			s.leases[0].cancel(ErrCancelled) // Releasing that lease calls makeRoomLocked again.
		}
	}
}

func (f *Fleet) countLocked(matches func(*slot) bool) (n int) {
	for _, s := range f.slots {
		if matches(s) {
			n++
		}
	}
	return n
}

// Count returns how many sandboxes are live, and how many wait to be.
func (f *Fleet) Count() (live, waiting int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.admitted, len(f.queue)
}

// Room returns how many more sandboxes could be live without parking any but spares.
func (f *Fleet) Room() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.countLocked(func(s *slot) bool { return s.spare != nil && s.admitted }) - f.shortfallLocked()
}
