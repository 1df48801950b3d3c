// Package fleet keeps a server's sandboxes. It starts one when it is needed,
// starts it again if it has died, and parks it when nobody has used it for a while.
package fleet

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

// ErrClosed is the error of work that comes after the server began to stop.
var ErrClosed = fault.Unavailable.New("shutting_down", "The server is shutting down.")

// A Fleet is safe for concurrent use.
type Fleet struct {
	cfg     Config
	parking sync.WaitGroup
	closing chan struct{} // closed when Close begins
	stopped atomic.Pointer[func(id string, live *Live)]

	mu       sync.Mutex
	slots    map[string]*slot // of sandboxes that are live or in use
	unsaved  map[string]bool  // the parked sandboxes whose save is being tried again
	room     room
	draining bool
	closed   bool
}

// Open returns the fleet in cfg.Dir, and clears away sandboxes that nothing refers to.
func Open(ctx context.Context, cfg Config) (*Fleet, error) {
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	defer cfg.Snapshots.Tidy()
	f := &Fleet{cfg: cfg, closing: make(chan struct{}), unsaved: make(map[string]bool), slots: make(map[string]*slot), room: room{shares: make(map[string]int64)}}
	if cfg.Node != nil { // Others may have had its sandboxes since, and may be making one just now.
		return f, errors.Join(cfg.DB.PruneSandboxes(ctx, time.Now().Add(-time.Hour)), cfg.Trash.Sweep(cfg.Dir, nil))
	}
	if err := cfg.DB.PruneSandboxes(ctx, time.Now()); err != nil {
		return nil, err
	}
	ids, err := cfg.DB.Sandboxes(ctx)
	if err != nil {
		return nil, err
	}
	keep := make(map[string]bool, len(ids))
	for _, id := range ids {
		if keep[id] = true; IsDirty(f.dir(id)) { // It was live when the last server died.
			f.saveParkedLocked(&slot{id: id})
		}
	}
	return f, cfg.Trash.Sweep(cfg.Dir, keep)
}

// OnStopped has f tell of each sandbox that a limit has stopped. tell must not wait.
func (f *Fleet) OnStopped(tell func(id string, live *Live)) { f.stopped.Store(&tell) }

// Create makes a parked sandbox, and returns its id.
func (f *Fleet) Create(ctx context.Context, snapshotID string) (string, error) {
	snap, err := f.cfg.Snapshots.Get(ctx, snapshotID)
	if err != nil {
		return "", err
	}
	record := newRecord(ctx, snap)
	return record.ID, f.cfg.DB.CreateSandbox(ctx, record)
}

// Acquire returns a sandbox, live. It is not parked before release is called.
func (f *Fleet) Acquire(ctx context.Context, id string) (live *Live, release func(), err error) {
	return f.acquire(ctx, id, time.Now().Add(f.cfg.QueueTimeout), nil) // from now: others may be waiting for this sandbox too
}

// acquire waits for a place until deadline, or with a zero one not at all.
func (f *Fleet) acquire(ctx context.Context, id string, deadline time.Time, spare *store.Sandbox) (live *Live, release func(), err error) {
	s, err := f.enter(id, deadline.IsZero())
	if err != nil {
		return nil, nil, err
	}
	release = sync.OnceFunc(func() { f.leave(s, deadline.IsZero()) })
	if err := s.mu.LockContext(ctx); err != nil { // Its holder may be waiting in the queue.
		release()
		return nil, nil, err
	}
	defer s.mu.Unlock()
	if s.live == nil || s.live.dead() {
		f.stopLocked(s)
		f.mu.Lock()
		s.spare = spare
		f.mu.Unlock()
		if live, err = f.start(ctx, s, deadline); err != nil {
			if spare != nil {
				err = errors.Join(err, f.cfg.Trash.Put(f.dir(id)))
			}
			release()
			return nil, nil, err
		}
		if !f.setLiveLocked(s, live) {
			f.stopLocked(s)
			release()
			return nil, nil, f.cfg.Node.Stopping(ErrClosed)
		}
	}
	return s.live, release, nil
}

// Discard deletes a sandbox with its processes and files, unless a chat has it, or it is plain and running.
func (f *Fleet) Discard(ctx context.Context, id string) error {
	if deleted, err := f.cfg.DB.DeleteSandbox(ctx, id); !deleted {
		f.cfg.Snapshots.Tidy()
		return err
	}
	if err := f.with(id, f.dropLocked); !cluster.IsRedirect(err) {
		return err
	}
	return nil // It has been handed over, so nothing of it is here.
}

// InUse reports whether anyone has a sandbox acquired, or is waiting to.
func (f *Fleet) InUse(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.slots[id] != nil && f.slots[id].users > 0
}

// IsLive reports whether a sandbox has processes.
func (f *Fleet) IsLive(id string) bool { return f.Peek(id) != nil }

// Peek returns a sandbox that is live, or nil. It may be parked at any moment.
func (f *Fleet) Peek(id string) *Live {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.slots[id]; s != nil {
		return s.live
	}
	return nil
}

// Close parks every sandbox, whether or not it is in use.
func (f *Fleet) Close() {
	f.mu.Lock()
	if !f.closed {
		close(f.closing)
	}
	f.closed = true
	slots := slices.Collect(maps.Values(f.slots))
	f.mu.Unlock()
	for _, s := range slots {
		f.parking.Go(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			f.stopAndSaveLocked(s)
			s.disown()
		})
	}
	f.parking.Wait()
}

// newRecord describes a new sandbox of the tenant of ctx.
func newRecord(ctx context.Context, snap store.Snapshot) store.Sandbox {
	return store.Sandbox{ID: ident.New("sbx"), Tenant: tenant.Of(ctx), SnapshotID: snap.ID, Head: snap.Checkpoint, CreatedAt: store.Now()}
}
