package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/fault"
)

// errNoRoom is the error of a start that nobody waits for, when every place is taken.
var errNoRoom = fault.Busy.New("busy", "All of the server's sandboxes are live.")

// admit gives s, which is starting, a place among the live. It waits for one until deadline, or with a zero one not at all.
// share is how many the tenant may have; zero is no limit.
func (f *Fleet) admit(ctx context.Context, s *slot, tenant string, share int64, deadline time.Time) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.placed {
		return nil
	}
	if err := f.awaitShareLocked(ctx, s, tenant, share, deadline); err != nil {
		return err
	}
	s.tenant = tenant
	if err := f.awaitPlaceLocked(ctx, s, deadline); err != nil {
		return err
	}
	s.placed = true
	f.placed++
	return nil
}

// awaitShareLocked waits until a tenant is below its limit. It parks one of that tenant's own sandboxes if need be.
func (f *Fleet) awaitShareLocked(ctx context.Context, s *slot, tenant string, share int64, deadline time.Time) error {
	if share == 0 {
		return nil
	}
	full := fault.Busy.New("sandbox_limit", "This tenant is at its limit of %d live sandboxes, and all are at work. Try again shortly.", share)
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, full)
	defer cancel()
	if s.spare != nil {
		share-- // The last place is for real work.
	}
	own := func(other *slot) bool { return other.tenant == tenant }
	for int64(f.countLocked(own)) >= share {
		switch {
		case f.closed:
			return f.Refusal()
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case f.countLocked(func(other *slot) bool { return own(other) && other.soonIdle() }) == 0:
			return full
		}
		f.freeLocked(1, own)
		_ = f.waitLocked(ctx, &f.room) // The next round sees why.
	}
	return nil
}

// awaitPlaceLocked waits, in the order of arrival, until one more sandbox may be live.
func (f *Fleet) awaitPlaceLocked(ctx context.Context, s *slot, deadline time.Time) error {
	busy := fault.Busy.New("busy", "All %d of the server's sandboxes are at work. Try again shortly.", f.cfg.MaxLive)
	switch lacking := f.lackingLocked() + 1; {
	case lacking <= 0:
		return nil
	case deadline.IsZero():
		return errNoRoom
	case lacking-f.countLocked((*slot).soonIdle) > f.cfg.MaxQueue:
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
	for f.queue[0] != s || f.placed >= f.cfg.MaxLive {
		if f.closed {
			return f.Refusal()
		}
		if err := f.waitLocked(ctx, &f.room); err != nil {
			return err
		}
	}
	return nil
}

// lackingLocked returns how many more places the queue needs than are free.
func (f *Fleet) lackingLocked() int { return f.placed + len(f.queue) - f.cfg.MaxLive }

// leaveLocked takes from s its place and its share.
func (f *Fleet) leaveLocked(s *slot) {
	if s.placed {
		f.placed--
	}
	s.placed, s.tenant = false, ""
	f.room.notify()
}

// makeRoomLocked has a place freed for each sandbox in the queue, as far as that can be done now.
func (f *Fleet) makeRoomLocked() {
	f.room.notify()
	if lacking := f.lackingLocked(); lacking > 0 {
		f.freeLocked(lacking, func(*slot) bool { return true })
	}
}

// freeLocked sees that n sandboxes, among some, are giving up their places. Spares go first, then
// those that have been idle longest, and then those that are only warming up.
func (f *Fleet) freeLocked(n int, among func(*slot) bool) {
	var candidates []*slot
	for _, s := range f.slots {
		switch {
		case !s.placed || !among(s):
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
			s.leases[0].cancel(ErrCancelled) // Its release brings us back here.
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
	return f.placed, len(f.queue)
}

// Room returns how many more sandboxes could be live, with none parked but spares.
func (f *Fleet) Room() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.countLocked(func(s *slot) bool { return s.spare != nil && s.placed }) - f.lackingLocked()
}
