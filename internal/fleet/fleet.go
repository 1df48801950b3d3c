// Package fleet keeps a server's sandboxes. It starts one when it is needed,
// starts it again if it has died, and parks it when nobody has used it for a while.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

// ErrClosed is the error of work that comes after the server began to stop.
var ErrClosed = fault.Unavailable.New("shutting_down", "The server is shutting down.")

// A Fleet is safe for concurrent use.
type Fleet struct {
	cfg     Config
	parking sync.WaitGroup

	mu       sync.Mutex
	slots    map[string]*slot // of sandboxes that are live or in use
	room     room
	draining bool
	closed   bool
}

// A slot orders the starts and stops of one sandbox.
type slot struct {
	id        string
	disown    func()      // ends the hold that keeps it on this node
	users     int         // guarded by Fleet.mu
	idle      *time.Timer // likewise; runs while there are no users
	idleSince time.Time
	early     int           // likewise; the users that nobody waits for
	tenant    string        // likewise; set while it counts as live
	parked    chan struct{} // likewise; set while it is being parked, and closed after

	mu    sync.Mutex     // held through a start or a stop
	live  *Live          // written with both locks held
	spare *store.Sandbox // likewise; its record, until that is stored
}

// Open returns the fleet in cfg.Dir, and clears away sandboxes that nothing refers to.
func Open(ctx context.Context, cfg Config) (*Fleet, error) {
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	defer cfg.Snapshots.Tidy()
	f := &Fleet{cfg: cfg, slots: make(map[string]*slot), room: room{shares: make(map[string]int64)}}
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
		if keep[id] = true; f.isDirty(id) { // It was live when the last server died.
			f.saveParkedLocked(&slot{id: id})
		}
	}
	return f, cfg.Trash.Sweep(cfg.Dir, keep)
}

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
	s.mu.Lock()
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

func (f *Fleet) start(ctx context.Context, s *slot, deadline time.Time) (live *Live, err error) {
	var record store.Sandbox
	if s.spare != nil {
		record = *s.spare
	} else if record, err = f.cfg.DB.Sandbox(ctx, s.id); err != nil {
		return nil, err
	}
	snap, err := f.cfg.Snapshots.Get(ctx, record.SnapshotID)
	if err != nil {
		return nil, err
	}
	ctx = tenant.With(ctx, record.Tenant)
	if err := f.takeShare(ctx, s, deadline); err != nil {
		return nil, err
	}
	if err := f.takePlace(ctx, deadline); err != nil {
		f.giveShare(s)
		return nil, err
	}
	var unsaved bool
	if err = f.ensureDir(ctx, record); err == nil {
		unsaved = f.isDirty(s.id)
		err = os.WriteFile(f.dirtyMark(s.id), nil, 0o600)
	}
	if err == nil {
		live, err = f.StartIn(ctx, snap, f.dir(s.id))
	}
	if err != nil {
		f.giveShare(s)
		f.givePlace()
		return nil, err
	}
	live.Touched.Store(unsaved)
	return live, nil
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

// Park ends a sandbox's processes, whether or not it is in use, and keeps its files.
func (f *Fleet) Park(id string) error {
	return f.with(id, func(s *slot) error {
		f.stopAndSaveLocked(s)
		return nil
	})
}

// with calls do with a sandbox's slot, locked.
func (f *Fleet) with(id string, do func(*slot) error) error {
	s, err := f.enter(id, false)
	if err != nil {
		return err
	}
	defer f.leave(s, false)
	s.mu.Lock()
	defer s.mu.Unlock()
	return do(s)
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

func (f *Fleet) enter(id string, early bool) (*slot, error) {
	disown, err := f.cfg.Node.Hold(context.Background(), id)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		disown()
		return nil, f.cfg.Node.Stopping(ErrClosed)
	}
	s := f.slots[id]
	if s == nil {
		s = &slot{id: id, disown: disown}
		f.slots[id] = s
	} else {
		disown()
	}
	if early {
		s.early++
	}
	if s.users++; s.idle != nil {
		s.idle.Stop()
		s.idle = nil
	}
	return s, nil
}

func (f *Fleet) leave(s *slot, early bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if early {
		s.early--
	}
	switch s.users--; {
	case s.users > 0 || f.closed:
	case s.live == nil:
		delete(f.slots, s.id)
		s.disown()
	default:
		var timer *time.Timer
		timer = time.AfterFunc(f.cfg.IdleTime, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if s.idle == timer && !f.closed {
				f.parkLocked(s)
			}
		})
		if s.idle, s.idleSince = timer, time.Now(); f.draining {
			f.parkLocked(s)
		}
		f.makeRoomLocked()
	}
}

// parkLocked stops an idle sandbox in the background, unless it is wanted again first.
func (f *Fleet) parkLocked(s *slot) {
	s.idle.Stop()
	s.users, s.idle, s.parked = 1, nil, make(chan struct{})
	f.room.leaving++
	f.parking.Go(func() {
		defer f.leave(s, false)
		s.mu.Lock()
		defer s.mu.Unlock()
		f.mu.Lock()
		alone := s.users == 1
		f.mu.Unlock()
		if alone {
			f.stopAndSaveLocked(s)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		close(s.parked)
		s.parked = nil
		f.room.leaving--
		f.makeRoomLocked()
	})
}

// stopAndSaveLocked also keeps what was written since the last turn. It needs s.mu.
func (f *Fleet) stopAndSaveLocked(s *slot) {
	if s.live == nil {
		return
	}
	if s.spare != nil {
		_ = f.dropLocked(s) // The next start sweeps what is left.
		return
	}
	f.stopLocked(s)
	f.saveParkedLocked(s)
}

func (f *Fleet) saveParkedLocked(s *slot) {
	// overlayfs leaves files there that an ordinary user could not copy. The next start removes them too.
	_ = layer.Remove(sandbox.Work(f.dir(s.id)))
	if err := f.saveLocked(context.Background(), s); err != nil {
		if !fault.NotFound.Is(err) { // as when it is being deleted
			slog.Warn("cannot checkpoint a sandbox that is parked", "sandbox", s.id, "error", err)
		}
		return
	}
	_ = os.Remove(f.dirtyMark(s.id))
}

// stopLocked needs s.mu.
func (f *Fleet) stopLocked(s *slot) {
	if s.live == nil {
		return
	}
	if err := s.live.ShutDown(); err != nil {
		slog.Warn("a sandbox had died", "sandbox", s.id, "error", err)
	}
	f.setLiveLocked(s, nil)
	f.giveShare(s)
	f.givePlace()
}

// setLiveLocked needs s.mu. It reports whether the fleet is still open.
func (f *Fleet) setLiveLocked(s *slot, live *Live) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.live = live
	return !f.closed
}
