package account

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
)

// liveInterval is how often live time is stored, and so the most that a crash loses.
const liveInterval = time.Minute

// A LiveMeter counts the time for which sandboxes have processes. It is safe for concurrent use.
type LiveMeter struct {
	db        *db.DB
	spenderOf func(ctx context.Context, sandboxID string) (*db.Spender, error)
	closing   chan struct{}
	running   sync.WaitGroup
	flushing  sync.Mutex

	mu      sync.Mutex
	periods []*period
}

// A period is live time of one sandbox that is not stored yet.
type period struct {
	sandboxID, tenant string
	by                db.Spender // as last known
	from, to          time.Time  // to is zero while the sandbox is live
}

// Set says that a tenant's sandbox has become live, or has stopped. It never waits.
func (l *LiveMeter) Set(sandboxID, tenantID string, live bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.periods, func(p *period) bool { return p.sandboxID == sandboxID && p.to.IsZero() })
	if live && i < 0 {
		l.periods = append(l.periods, &period{sandboxID: sandboxID, tenant: tenantID, from: db.Now()})
	} else if !live && i >= 0 {
		l.periods[i].to = db.Now()
	}
}

// Assign says whose a sandbox's time is, for when its chat can no longer be looked up.
func (l *LiveMeter) Assign(sandboxID string, by db.Spender) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.periods {
		if p.sandboxID == sandboxID {
			p.by = by
		}
	}
}

// Start stores the time regularly. It must come before any sandbox is live. spenderOf gives nil for a sandbox that has no chat.
func (l *LiveMeter) Start(ctx context.Context, spenderOf func(ctx context.Context, sandboxID string) (*db.Spender, error)) {
	l.spenderOf, ctx = spenderOf, context.WithoutCancel(ctx)
	l.running.Go(func() {
		for closed := false; !closed; l.Flush(ctx, "") {
			select {
			case <-time.After(liveInterval):
			case <-l.closing:
				closed = true
			}
		}
	})
}

// Close stores the rest.
func (l *LiveMeter) Close() {
	close(l.closing)
	l.running.Wait()
}

// Flush stores the time so far of one tenant's sandboxes, or for "" of all. What it cannot store is kept for the next time.
func (l *LiveMeter) Flush(ctx context.Context, tenantID string) {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	periods := slices.Clone(l.periods)
	l.mu.Unlock()
	for _, p := range periods {
		if tenantID != "" && p.tenant != tenantID {
			continue
		}
		if err := l.store(tenant.With(ctx, p.tenant), p); err != nil {
			slog.Warn("cannot store the sandboxes' live time yet", "error", err)
			break
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.periods = slices.DeleteFunc(l.periods, func(p *period) bool { return !p.to.IsZero() && !p.from.Before(p.to) })
}

func (l *LiveMeter) store(ctx context.Context, p *period) error {
	found, err := l.spenderOf(ctx, p.sandboxID)
	if err != nil {
		return err
	}
	l.mu.Lock()
	if found != nil {
		p.by = *found
	}
	by, to := p.by, p.to
	if to.IsZero() {
		to = db.Now()
	}
	l.mu.Unlock()
	for p.from.Before(to) {
		part := min(to.Sub(p.from), p.from.Truncate(24*time.Hour).Add(24*time.Hour).Sub(p.from)) // up to midnight, by UTC
		if err := l.db.AddUsage(ctx, db.Usage{UsageKey: db.UsageKey{Day: db.Day(p.from), Spender: by}, LiveMs: part.Milliseconds()}); err != nil {
			return err
		}
		p.from = p.from.Add(part)
	}
	return nil
}
