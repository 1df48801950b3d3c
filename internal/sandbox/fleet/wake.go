package fleet

import (
	"context"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/base/phase"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
)

// Wake sets l.Instance, and first starts the sandbox if it is parked or has died.
func (l *Lease) Wake(ctx context.Context) error {
	f, s := l.fleet, l.slot
	f.mu.Lock()
	r, running, stays := rulesOf[l.purpose], s.instance, s.state == live || s.state == saving
	f.mu.Unlock()
	if running == nil || !stays || !l.canUse(running) {
		deadline := time.Now().Add(f.cfg.QueueTimeout) // Set before the step: another lease may already be queueing for this sandbox.
		if r.wake == wakeIfRoom {
			deadline = time.Time{}
		}
		// Cancelling the lease ends its waits, but not a restore, which the cancelling lease may need.
		waiting, stop := l.within(ctx)
		defer stop()
		waited := phase.Begin(ctx, phase.Waking, "") // for another lease's start, or for a stop
		defer waited()
		err := f.step(waiting, s, starting, func() (err error) {
			waited()
			if s.instance == nil || !l.canUse(s.instance) {
				err = f.start(ctx, waiting, s, deadline)
			}
			running = s.instance
			return err
		})
		if err != nil {
			return err
		}
	}
	if l.Instance = running; r.writes {
		running.MarkUsed()
		running.closeEarlyResident()
	}
	return nil
}

// canUse reports whether an instance serves the lease's purpose. A turn cannot do without the server's programs.
func (l *Lease) canUse(i *Instance) bool {
	return l.fleet.host.alive(i) && (l.purpose != Turn || !i.lostPrograms())
}

// start gives s a new instance, which inherits the capacity of a dead one.
func (f *Fleet) start(ctx, waiting context.Context, s *slot, deadline time.Time) (err error) {
	_ = f.stop(s) // stop has logged the error.
	var record db.Sandbox
	if s.spare != nil {
		record = s.spare.record
	} else if record, err = f.cfg.DB.Sandbox(ctx, s.id); err != nil {
		return err
	}
	ctx = tenant.With(ctx, record.Tenant)
	tenantLimit, err := f.cfg.TenantLive(ctx)
	if err != nil {
		return err
	}
	if err := f.admit(waiting, s, record.Tenant, tenantLimit, deadline); err != nil {
		return err
	}
	defer phase.Begin(ctx, phase.Waking, "")()
	instance, err := f.host.start(ctx, record)
	f.setInstance(s, instance)
	f.notifyStarted()
	return err
}

// StartBuild returns a lease on a new sandbox that writes to dir, which the caller owns. It counts towards no tenant's
// limit, and is never saved. The caller ends it with [Lease.StopBuild].
func (f *Fleet) StartBuild(ctx context.Context, snap db.Snapshot, dir string) (*Lease, error) {
	f.mu.Lock()
	s := f.slotLocked(filepath.Base(dir))
	s.isBuild = true
	l := f.addLeaseLocked(ctx, s, Build)
	f.mu.Unlock()
	err := f.step(ctx, s, starting, func() (err error) {
		if err = f.admit(ctx, s, tenant.Of(ctx), 0, time.Now().Add(f.cfg.QueueTimeout)); err == nil {
			l.Instance, err = f.host.startIn(ctx, snap, dir, db.Resources{})
			f.setInstance(s, l.Instance)
		}
		return err
	})
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// StopBuild ends the processes of a build's sandbox, and releases the lease. The error says how it had died, if it had.
func (l *Lease) StopBuild() error {
	defer l.Release()
	return l.fleet.step(context.Background(), l.slot, stopping, func() error { return l.fleet.stop(l.slot) })
}
