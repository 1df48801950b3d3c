// Package fleet owns a server's sandboxes: nothing else starts, saves, parks or deletes one.
// It knows no CLI and no chat.
//
// Whoever needs a sandbox takes a [Lease] on it, for a [Purpose]. One table says which purposes
// may overlap and which give way. A sandbox with no lease is idle, and is parked after a while,
// or when another needs its place. The states that it goes through are in slot.go.
package fleet

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/metrics"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/limit"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/fs/space"
	"github.com/berth/berth/internal/storage/snapshot"
)

// ErrClosed is the error of work that comes after the server began to stop.
var ErrClosed = fault.Unavailable.New("shutting_down", "The server is shutting down.")

// Config is what a fleet needs.
type Config struct {
	Dir       string // holds a directory for each sandbox
	Scratch   string // a directory for what a request needs only while it lasts
	Disk      space.Disk
	Runtime   sandbox.Runtime
	DB        *db.DB
	Snapshots *snapshot.Store
	Gateway   *gateway.Gateway
	Trash     *layer.Trash
	Ownership cluster.Ownership
	Limits    *limit.Keeper
	Metrics   *metrics.Metrics

	IdleTime     time.Duration // after which a sandbox is parked
	MaxLive      int           // sandboxes at once
	MaxQueue     int           // that may wait for a place
	QueueTimeout time.Duration
	// TenantLive returns how many the tenant of ctx may have live. Zero is no limit.
	TenantLive func(ctx context.Context) (int64, error)
	PoolMemory int64 // the most that spares may hold together, in bytes; zero turns the pool off
}

// A Fleet is safe for concurrent use.
type Fleet struct {
	cfg        Config
	machine    *machine
	host       host // the machine, but in tests
	background sync.WaitGroup
	stopPool   func()

	mu       sync.Mutex
	slots    map[string]*slot // of the sandboxes that are live, leased or unsaved
	placed   int              // slots that have a place among the live
	queue    []*slot          // that wait for one
	room     signal           // of any change that may let one have it
	pool     pool
	draining bool
	closed   bool
}

// Open returns the fleet in cfg.Dir. Before it is used, call [Fleet.Resume] or [Fleet.Clear].
func Open(ctx context.Context, cfg Config) (*Fleet, error) {
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	m := &machine{Config: cfg}
	f := &Fleet{cfg: cfg, machine: m, host: m, slots: make(map[string]*slot)}
	f.openPool(ctx)
	return f, nil
}

// Resume takes up the directories that the last server left, and saves those that it could not.
// It deletes the sandboxes that nothing refers to, so no other server may share the database.
func (f *Fleet) Resume(ctx context.Context) error {
	defer f.cfg.Snapshots.Tidy()
	if err := f.cfg.DB.PruneSandboxes(ctx, time.Now()); err != nil {
		return err
	}
	ids, err := f.cfg.DB.Sandboxes(ctx)
	if err != nil {
		return err
	}
	keep := make(map[string]bool, len(ids))
	for _, id := range ids {
		if keep[id] = true; f.host.dirty(id) {
			if err := f.Park(ctx, id); err != nil {
				return err
			}
		}
	}
	return f.cfg.Trash.Sweep(f.cfg.Dir, keep)
}

// Clear throws away the directories that the last server left, since other nodes may have had their sandboxes since.
func (f *Fleet) Clear(ctx context.Context) error {
	defer f.cfg.Snapshots.Tidy()
	// A sandbox that nothing refers to yet may be one that another node is making.
	return errors.Join(f.cfg.DB.PruneSandboxes(ctx, time.Now().Add(-time.Hour)), f.cfg.Trash.Sweep(f.cfg.Dir, nil))
}

// OnStopped has tell called for each instance that a limit has stopped. tell must not wait.
func (f *Fleet) OnStopped(tell func(id string, stopped *Instance)) { f.machine.stopped.Store(&tell) }

// Create makes a parked sandbox for the tenant of ctx, and returns its id.
func (f *Fleet) Create(ctx context.Context, snap db.Snapshot) (string, error) {
	record := newRecord(ctx, snap)
	return record.ID, f.cfg.DB.CreateSandbox(ctx, record)
}

func newRecord(ctx context.Context, snap db.Snapshot) db.Sandbox {
	return db.Sandbox{ID: ident.New("sbx"), Tenant: tenant.Of(ctx), SnapshotID: snap.ID, Head: snap.Checkpoint, CreatedAt: db.Now()}
}

// Discard deletes a sandbox with its processes and files, unless a chat has it, or it is standalone and running.
func (f *Fleet) Discard(ctx context.Context, id string) error {
	if deleted, err := f.cfg.DB.DeleteSandbox(ctx, id); !deleted {
		f.cfg.Snapshots.Tidy()
		return err
	}
	l, err := f.Acquire(ctx, id, Delete)
	if cluster.IsRedirect(err) { // It has been handed over, so nothing of it is here.
		return nil
	}
	if err != nil {
		return err
	}
	defer l.Release()
	return f.step(ctx, l.slot, stopping, func() error { return f.discard(l.slot) })
}

// Peek returns a sandbox's instance, or nil if it has none here. With no lease, that may stop at any moment.
func (f *Fleet) Peek(id string) *Instance {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.slots[id]; s != nil {
		return s.instance
	}
	return nil
}

// Drain has each sandbox parked as soon as it is idle.
func (f *Fleet) Drain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.draining = true
	for _, s := range f.slots {
		if s.idle() {
			f.parkLocked(s)
		}
	}
}

// Draining reports whether [Fleet.Drain] has been called.
func (f *Fleet) Draining() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.draining
}

// Refusal returns the error for work that a server which is stopping does not take.
func (f *Fleet) Refusal() error { return f.cfg.Ownership.Stopping(ErrClosed) }

// Close parks every sandbox, whether or not it is leased.
func (f *Fleet) Close() {
	f.stopPool()
	f.mu.Lock()
	f.closed = true
	f.room.notify()
	for _, s := range f.slots {
		s.stopTimer()
		s.changed.notify()
		f.background.Go(func() { f.closeSlot(s) })
	}
	f.mu.Unlock()
	f.background.Wait()
}

func (f *Fleet) closeSlot(s *slot) {
	f.mu.Lock()
	for s.state.busy() {
		_ = f.waitLocked(context.Background(), &s.changed) // That context does not end.
	}
	s.state = stopping
	f.mu.Unlock()
	f.park(s)
	f.settle(s)
	s.disown()
}
