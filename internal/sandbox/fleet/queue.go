package fleet

import (
	"cmp"
	"context"
	"slices"
)

type userKey struct{}

// WithUser returns a context whose leases count towards the share of one of the tenant's users.
func WithUser(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// A party is a tenant, and one of its users or "" for those that have no name.
type party struct{ tenant, user string }

// A tally counts something by tenant and by user.
type tally struct {
	tenants map[string]int
	users   map[party]int
}

func newTally() tally { return tally{make(map[string]int), make(map[party]int)} }

func (t tally) add(p party) {
	t.tenants[p.tenant]++
	t.users[p]++
}

// A waiter is a sandbox that waits for a place.
type waiter struct {
	party
	slot  *slot
	limit int // of its tenant's live sandboxes; zero is none
	// tenantRound and userRound say when its tenant and its user began to wait, or were last served.
	tenantRound, userRound int
	answered               signal // notified when it leaves the queue
	refusal                error
}

// within reports whether w's tenant may have one more sandbox than it holds.
func (w *waiter) within(held map[string]int) bool { return w.limit == 0 || held[w.tenant] < w.limit }

// A queue shares places out between tenants, and a tenant's between its users. It is guarded by Fleet.mu.
type queue struct {
	waiters []*waiter // in order of arrival
	round   int
}

func (q *queue) add(w *waiter) {
	q.round++
	w.tenantRound, w.userRound = q.round, q.round
	for _, other := range q.waiters {
		if other.tenant == w.tenant {
			w.tenantRound = other.tenantRound
		}
		if other.party == w.party {
			w.userRound = other.userRound
		}
	}
	q.waiters = append(q.waiters, w)
}

// remove takes w out of the queue, if it is there.
func (q *queue) remove(w *waiter) {
	q.waiters = slices.DeleteFunc(q.waiters, func(other *waiter) bool { return other == w })
	w.answered.notify()
}

// pop removes and returns the waiter whose turn it is, or nil if all are at their tenants' limits. It is of the tenant, and then of the
// user, that has the fewest sandboxes at work. Equals take turns.
func (q *queue) pop(held map[string]int, working tally) *waiter {
	allowed := slices.DeleteFunc(slices.Clone(q.waiters), func(w *waiter) bool { return !w.within(held) })
	if len(allowed) == 0 {
		return nil
	}
	next := slices.MinFunc(allowed, func(a, b *waiter) int {
		return cmp.Or(working.tenants[a.tenant]-working.tenants[b.tenant], a.tenantRound-b.tenantRound,
			working.users[a.party]-working.users[b.party], a.userRound-b.userRound)
	})
	q.remove(next)
	q.round++
	for _, w := range q.waiters {
		if w.tenant == next.tenant {
			w.tenantRound = q.round
		}
		if w.party == next.party {
			w.userRound = q.round
		}
	}
	return next
}

// allowed returns how many of the waiters their tenants' limits would let in. It adds those to held.
func (q *queue) allowed(held map[string]int) (n int) {
	for _, w := range q.waiters {
		if !w.within(held) {
			continue
		}
		if n++; !w.slot.isBuild {
			held[w.tenant]++
		}
	}
	return n
}

// surplus returns the waiter that a full queue gives up: the latest of the tenant, and then of the user, that has the most in it.
func (q *queue) surplus() *waiter {
	waiting := newTally()
	for _, w := range q.waiters {
		waiting.add(w.party)
	}
	latestFirst := slices.Clone(q.waiters)
	slices.Reverse(latestFirst)
	longest := slices.MaxFunc(latestFirst, func(a, b *waiter) int { return waiting.tenants[a.tenant] - waiting.tenants[b.tenant] })
	own := slices.DeleteFunc(latestFirst, func(w *waiter) bool { return w.tenant != longest.tenant })
	return slices.MaxFunc(own, func(a, b *waiter) int { return waiting.users[a.party] - waiting.users[b.party] })
}
