package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/phase"
)

// errNoRoom is the error of a background start, which does not queue, when the server is at capacity.
var errNoRoom = fault.Busy.New("busy", "All of the server's sandboxes are live.")

// admit reserves a place for s, which is starting. It queues until deadline, or not at all if that is zero. tenantLimit
// is how many live sandboxes the tenant may have; zero is no limit.
func (f *Fleet) admit(ctx context.Context, s *slot, tenant string, tenantLimit int64, deadline time.Time) error {
	defer phase.Begin(ctx, phase.Queued, "capacity")()
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.admitted {
		return nil
	}
	w := &waiter{party: party{tenant, s.user}, slot: s, limit: int(tenantLimit)}
	if !deadline.IsZero() {
		return f.queueLocked(ctx, w, deadline)
	}
	held := f.heldLocked(anySlot)
	if s.spare != nil {
		held[tenant]++ // A spare must not take the tenant's last place from real work.
	}
	if !w.within(held) || f.shortfallLocked() >= 0 {
		return errNoRoom
	}
	f.placeLocked(w)
	return nil
}

// queueLocked waits until w has a place, or is refused.
func (f *Fleet) queueLocked(ctx context.Context, w *waiter, deadline time.Time) error {
	f.queue.add(w)
	if f.serveLocked(); w.slot.admitted {
		return nil
	}
	if f.stuckLocked() > f.cfg.MaxQueue {
		f.refuseLocked(f.queue.surplus())
	}
	f.makeRoomLocked()
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, errNoRoom)
	defer cancel()
	for !w.slot.admitted && w.refusal == nil {
		if f.closed {
			f.queue.remove(w)
			return f.Refusal()
		}
		switch err := f.waitLocked(ctx, &w.answered); {
		case err == nil || w.slot.admitted:
		case errors.Is(err, errNoRoom):
			f.refuseLocked(w)
		default:
			f.queue.remove(w)
			return err
		}
	}
	return w.refusal
}

// refuseLocked takes w out of the queue, with an error that names what it has waited for.
func (f *Fleet) refuseLocked(w *waiter) {
	switch f.queue.remove(w); {
	case !w.within(f.heldLocked(anySlot)):
		w.refusal = fault.Busy.New("sandbox_limit", "This tenant is at its limit of %d live sandboxes, and all are at work. Try again shortly.", w.limit)
	case f.admitted < f.cfg.MaxLive:
		w.refusal = fault.Busy.New("busy", "The server has no memory for another sandbox, and keeps %d MB free (--memory-reserve). Try again shortly.", f.cfg.MemoryReserve/1e6)
	default:
		w.refusal = fault.Busy.New("busy", "All %d of the server's sandboxes are at work. Try again shortly.", f.cfg.MaxLive)
	}
}

func (f *Fleet) placeLocked(w *waiter) {
	w.slot.admitted, w.slot.admittedAt, w.slot.tenant = true, time.Now(), w.tenant
	f.admitted++
}

// serveLocked gives the free places to those whose turn it is.
func (f *Fleet) serveLocked() {
	for capacity := f.capacityLocked(); f.admitted < capacity && !f.closed; {
		working := newTally()
		for _, s := range f.slots {
			if s.atWork() {
				working.add(party{s.tenant, s.user})
			}
		}
		w := f.queue.pop(f.heldLocked(anySlot), working)
		if w == nil {
			return
		}
		f.placeLocked(w)
	}
}

func anySlot(*slot) bool { return true }

// heldLocked counts, for each tenant, the matching sandboxes that count towards its limit.
func (f *Fleet) heldLocked(matches func(*slot) bool) map[string]int {
	held := make(map[string]int)
	for _, s := range f.slots {
		if s.admitted && !s.isBuild && matches(s) {
			held[s.tenant]++
		}
	}
	return held
}

// stuckLocked returns how many would still wait if all sandboxes that are not at work were parked. Only those count towards MaxQueue.
func (f *Fleet) stuckLocked() int {
	places := max(0, f.capacityLocked()-f.countLocked((*slot).atWork))
	return len(f.queue.waiters) - min(places, f.queue.allowed(f.heldLocked((*slot).atWork)))
}

// shortfallLocked returns how many places are lacking for the admitted sandboxes, and the queued that are within their tenants' limits.
func (f *Fleet) shortfallLocked() int {
	return f.admitted + f.queue.allowed(f.heldLocked(anySlot)) - f.capacityLocked()
}

// releaseCapacityLocked gives up the place of s, if it has one.
func (f *Fleet) releaseCapacityLocked(s *slot) {
	if s.admitted {
		s.admitted, s.tenant = false, ""
		f.admitted--
		f.advanceLocked()
	}
}

// advanceLocked moves the queue on, after a change that may help it.
func (f *Fleet) advanceLocked() {
	if len(f.queue.waiters) > 0 {
		f.balanceLocked()
	}
}

// balanceLocked admits whom it can, and starts freeing places for the rest.
func (f *Fleet) balanceLocked() {
	f.serveLocked()
	f.makeRoomLocked()
}

// makeRoomLocked starts parking what is in the way, as far as is possible now. A tenant at its limit parks only its own.
func (f *Fleet) makeRoomLocked() {
	wanted, excess := f.heldLocked(anySlot), make(map[string]int)
	for _, w := range f.queue.waiters {
		if w.limit > 0 {
			wanted[w.tenant]++
			excess[w.tenant] = wanted[w.tenant] - w.limit
		}
	}
	for tenant, n := range excess {
		f.freeLocked(n, func(s *slot) bool { return s.tenant == tenant })
	}
	f.freeLocked(f.shortfallLocked(), anySlot)
}

// freeLocked ensures that n of the sandboxes that match among are being parked. Spares go first, then the longest idle,
// then those that are only warming up.
func (f *Fleet) freeLocked(n int, among func(*slot) bool) {
	if n <= 0 {
		return
	}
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
			s.leases[0].cancel(ErrCancelled) // Releasing that lease calls advanceLocked.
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
	return f.admitted, len(f.queue.waiters)
}

// Room returns how many more sandboxes could be live without parking any but spares.
func (f *Fleet) Room() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.countLocked(func(s *slot) bool { return s.spare != nil && s.admitted }) - f.shortfallLocked()
}
