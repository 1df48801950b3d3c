package standalone

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/storage/db"
)

// keepSuperseded is how long an automatic snapshot lasts once it is no longer current, unless the retention gives a lifetime.
const keepSuperseded = 30 * 24 * time.Hour

// Retention says how long a sandbox's snapshots last. A lifetime of zero is for ever. By default only superseded automatic ones expire.
type Retention struct {
	Lifetime *time.Duration `json:"lifetime,omitempty"`
	// Keep, if it is not zero, is how many of the newest are kept. Each new one evicts those beyond that.
	Keep         int            `json:"keep,omitzero"`
	KeptLifetime *time.Duration `json:"kept_lifetime,omitempty"` // in place of Lifetime, for those
	SpareEvicted bool           `json:"spare_evicted,omitzero"`  // An evicted one is not deleted, and has Lifetime again.
}

// expiry returns when a snapshot that is made at some time expires. asked may be nil.
func (r Retention) expiry(made time.Time, asked *time.Duration) time.Time {
	return after(made, cmp.Or(asked, r.KeptLifetime, r.Lifetime))
}

func after(start time.Time, lifetime *time.Duration) time.Time {
	if lifetime == nil || *lifetime == 0 {
		return time.Time{}
	}
	return start.Add(*lifetime)
}

// supersededExpiry returns when a snapshot that is not current expires. newer is how many of its sandbox's are newer.
func (r Retention) supersededExpiry(snap db.Snapshot, newer int, now time.Time) time.Time {
	evicted, lifetime := r.Keep > 0 && newer >= r.Keep, r.Lifetime
	if !evicted {
		lifetime = cmp.Or(r.KeptLifetime, lifetime)
	}
	switch {
	case evicted && !r.SpareEvicted:
		return now.Add(-time.Millisecond)
	case evicted && lifetime != nil:
		return after(snap.CreatedAt, lifetime)
	case lifetime == nil && snap.Automatic() && snap.ExpiresAt.IsZero():
		return now.Add(keepSuperseded)
	}
	return snap.ExpiresAt
}

// retain applies b's retention to all but its current snapshot. A failure loses nothing, and the next stop makes up for it.
func (s *Service) retain(ctx context.Context, b Sandbox) {
	err := s.expire(ctx, b.ID, func(snap db.Snapshot, newer int, now time.Time) time.Time {
		if snap.ID == b.CurrentSnapshotID {
			return snap.ExpiresAt
		}
		return b.Retention.supersededExpiry(snap, newer, now)
	})
	if err != nil {
		slog.Warn("cannot expire a sandbox's older snapshots", "sandbox", b.ID, "error", err)
	}
}

// prolong gives b's current snapshot, if that is automatic, the lifetime of its retention, where that is longer. Its files go with it.
func (s *Service) prolong(ctx context.Context, b Sandbox) error {
	return s.expire(ctx, b.ID, func(snap db.Snapshot, _ int, _ time.Time) time.Time {
		at := b.Retention.expiry(snap.CreatedAt, nil)
		if snap.ID == b.CurrentSnapshotID && snap.Automatic() && !snap.ExpiresAt.IsZero() && (at.IsZero() || at.After(snap.ExpiresAt)) {
			return at
		}
		return snap.ExpiresAt
	})
}

// orphan settles the snapshots of a sandbox that has been deleted.
func (s *Service) orphan(ctx context.Context, b Sandbox, leave Leave) error {
	return s.expire(ctx, b.ID, func(snap db.Snapshot, _ int, now time.Time) time.Time {
		if leave == LeaveNone || leave == LeaveManual && snap.Automatic() {
			return now.Add(-time.Millisecond)
		}
		return b.Retention.supersededExpiry(snap, 0, now)
	})
}

// expire gives each of a sandbox's snapshots the expiry that when returns, and deletes those that are due.
func (s *Service) expire(ctx context.Context, id string, when func(_ db.Snapshot, newer int, now time.Time) time.Time) error {
	changes, now, due := make(map[string]time.Time), db.Now(), false
	for newer, page := 0, (db.Page{Limit: 500}); ; {
		list, next, err := s.cfg.DB.SandboxSnapshots(ctx, db.SnapshotFilter{SandboxID: id}, page)
		if err != nil {
			return err
		}
		for _, snap := range list {
			if at := when(snap, newer, now); !at.Equal(snap.ExpiresAt) {
				changes[snap.ID], due = at, due || !at.IsZero() && at.Before(now)
			}
			newer++
		}
		if page.Cursor = next; next == "" {
			break
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if err := s.cfg.DB.SetExpiries(ctx, id, changes); err != nil || !due {
		return err
	}
	return s.cfg.Snapshots.DeleteExpired(ctx)
}

// deleteExpired deletes the snapshots that have expired, with the files of the stopped sandboxes that would resume from them.
func (s *Service) deleteExpired(ctx context.Context) error {
	expired, err := s.cfg.DB.ExpiredSnapshots(ctx)
	for _, snap := range expired {
		if failure := s.release(tenant.With(ctx, snap.Tenant), snap.ID); !cluster.IsRedirect(failure) { // The sandbox's owner sweeps too.
			err = cmp.Or(err, failure)
		}
	}
	return cmp.Or(err, s.cfg.Snapshots.DeleteExpired(ctx))
}
