package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/phase"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
)

// The errors of a lease.
var (
	ErrInUse = errors.New("in use") // only for purposes that no client asks for
	// ErrCancelled is the cause with which one lease ends another's context.
	ErrCancelled = fault.Conflict.New("cancelled", "The sandbox was stopped or deleted meanwhile.")
)

// A Lease is the right to use a sandbox for one purpose. It keeps the sandbox on this node, and prevents idle parking. A
// rewind, a stop or a resource limit can still end the sandbox's processes.
type Lease struct {
	// Instance is the sandbox as of the last wake, and nil before that. Only the fleet may close it.
	*Instance

	fleet  *Fleet
	slot   *slot
	ctx    context.Context
	cancel context.CancelCauseFunc

	// These are guarded by Fleet.mu.
	purpose     Purpose
	refusal     error
	finishing   bool
	fixesAccess bool
}

// Acquire returns a lease on a sandbox, once the rules of its purpose allow that. The id must be berth's own, and never a client's text.
func (f *Fleet) Acquire(ctx context.Context, id string, purpose Purpose) (*Lease, error) {
	l, err := f.enter(ctx, id, purpose)
	if err != nil {
		return nil, err
	}
	if err = l.await(ctx, nil); err == nil && rulesOf[purpose].wake != leaveAsItIs {
		err = l.Wake(ctx)
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// Adopt returns a lease for saving a sandbox during a takeover from another node, when [Fleet.Acquire] would block.
func (f *Fleet) Adopt(ctx context.Context, id string) *Lease {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.addLeaseLocked(ctx, f.slotLocked(id), Manage)
}

// enter appends a new lease to the sandbox's list, unless its rules refuse it.
func (f *Fleet) enter(ctx context.Context, id string, purpose Purpose) (*Lease, error) {
	releaseOwnership, err := f.cfg.Ownership.Acquire(ctx, id)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch s, r := f.slots[id], rulesOf[purpose]; {
	case f.closed:
		err = f.Refusal()
	case s != nil && (s.leasedFor(r.yieldsTo) || r.wake == wakeIfRoom && s.state != parked):
		err = ErrInUse
	}
	if err != nil {
		releaseOwnership()
		return nil, err
	}
	s := f.slotLocked(id)
	s.own(releaseOwnership)
	return f.addLeaseLocked(ctx, s, purpose), nil
}

func (f *Fleet) addLeaseLocked(ctx context.Context, s *slot, purpose Purpose) *Lease {
	l := &Lease{fleet: f, slot: s, purpose: purpose}
	l.ctx, l.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	for _, earlier := range s.leases {
		if earlier.purpose&rulesOf[purpose].cancels != 0 {
			earlier.cancel(ErrCancelled)
		}
	}
	if purpose == Turn {
		f.pool.lastTurn = time.Now()
	}
	if user, ok := ctx.Value(userKey{}).(string); ok {
		s.user = user
	}
	s.leases = append(s.leases, l)
	s.stopTimer()
	return l
}

// await waits until no earlier lease blocks l. A refusal set on displaced, which may be nil, is ignored unless that lease is finishing.
func (l *Lease) await(ctx context.Context, displaced *Lease) error {
	ctx, stop := l.within(ctx)
	defer stop()
	f, s := l.fleet, l.slot
	f.mu.Lock()
	defer f.mu.Unlock()
	for r := rulesOf[l.purpose]; !f.closed; {
		var blockers Purpose
		for _, earlier := range s.leases[:slices.Index(s.leases, l)] {
			if earlier.purpose&r.waitsFor == 0 {
				continue
			}
			keepsWaiting := r.ignoresRefusal || earlier == displaced || earlier.purpose&r.cancels != 0
			if blockers |= earlier.purpose; earlier.refusal != nil && (earlier.finishing || !keepsWaiting) {
				return earlier.refusal
			}
		}
		if blockers == 0 {
			return nil
		}
		waited := beginWait(ctx, blockers)
		err := f.waitLocked(ctx, &s.changed)
		if waited(); err != nil {
			return err
		}
	}
	return f.Refusal()
}

// beginWait starts the phase of a wait for leases of some purposes. A warm-up is waited for while it starts the sandbox.
func beginWait(ctx context.Context, blockers Purpose) (end func()) {
	if blockers == WarmUp {
		return phase.Begin(ctx, phase.Waking, "")
	}
	return phase.Begin(ctx, phase.Queued, "chat")
}

// TakeOver cancels another lease on the same sandbox, gives l its purpose, and waits for its release. No third lease gets
// in between, unless other was already released.
func (l *Lease) TakeOver(ctx context.Context, other *Lease) error {
	f, s := l.fleet, l.slot
	f.mu.Lock()
	s.leases = slices.DeleteFunc(s.leases, func(o *Lease) bool { return o == l })
	place := len(s.leases)
	if i := slices.Index(s.leases, other); i >= 0 {
		place = i + 1
	}
	s.leases, l.purpose = slices.Insert(s.leases, place, l), other.purpose
	other.cancel(ErrCancelled)
	if slices.ContainsFunc(s.leases[place+1:], func(later *Lease) bool { return rulesOf[later.purpose].cancels&l.purpose != 0 }) {
		l.cancel(ErrCancelled)
	}
	f.mu.Unlock()
	return l.await(ctx, other)
}

// Context ends when another lease cancels this one, with [ErrCancelled], or when it is released.
func (l *Lease) Context() context.Context { return l.ctx }

// within returns a context that ends with ctx or with the lease's own.
func (l *Lease) within(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	unlink := context.AfterFunc(l.ctx, func() { cancel(context.Cause(l.ctx)) })
	return ctx, func() {
		unlink()
		cancel(nil)
	}
}

// Refuse makes leases that would wait for l fail with err instead, because l's work will take long. After [Lease.Finish]
// it means that the work is stuck, and applies even to leases that normally ignore refusals.
func (l *Lease) Refuse(err error) { l.update(func() { l.refusal = err }) }

// Finish marks the work as done, with only its result left to record. From now on, requests for the sandbox or its
// capacity wait for the release, so that a client that has seen the work end is not refused.
func (l *Lease) Finish() {
	l.update(func() { l.finishing, l.refusal, l.fixesAccess = true, nil, false })
}

func (l *Lease) update(change func()) {
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	change()
	l.slot.changed.notify()
}

// SetAccess sets a woken sandbox's network access. It does nothing while another lease's turn has set the access.
func (l *Lease) SetAccess(access egress.Access) {
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	if !slices.ContainsFunc(l.slot.leases, func(other *Lease) bool { return other != l && other.fixesAccess }) {
		l.fixesAccess = l.purpose == Turn
		l.Link.SetAccess(access)
	}
}

// Release ends the lease. A repeat does nothing.
func (l *Lease) Release() { l.ReleaseIdle(time.Now()) }

// ReleaseIdle is Release for a lease that has not used the sandbox since some time, from which its idle time then counts.
func (l *Lease) ReleaseIdle(since time.Time) {
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	l.releaseLocked(since)
}

func (l *Lease) releaseLocked(lastUse time.Time) {
	f, s := l.fleet, l.slot
	l.cancel(nil)
	i := slices.Index(s.leases, l)
	if i < 0 {
		return
	}
	s.leases = slices.Delete(s.leases, i, i+1)
	s.changed.notify()
	if !rulesOf[l.purpose].passive && lastUse.After(s.idleSince) {
		s.idleSince = lastUse
	}
	if len(s.leases) == 0 && !f.closed {
		f.scheduleParkLocked(s)
	}
	f.advanceLocked()
}
