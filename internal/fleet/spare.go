package fleet

import (
	"context"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/store"
)

// errNoRoom is the error of a start that nobody waits for, when every place is taken.
var errNoRoom = fault.Busy.New("busy", "All of the server's sandboxes are live.")

// AcquireIfRoom is like Acquire, but never waits for a place, and parks no other sandbox.
func (f *Fleet) AcquireIfRoom(ctx context.Context, id string) (live *Live, release func(), err error) {
	return f.acquire(ctx, id, time.Time{}, nil)
}

// StartSpare starts a sandbox that nobody has asked for yet, if there is room, on the disk too.
// It is on no record, so it keeps no snapshot from being deleted. Once it is
// released, it is the first to give up its place, and is then gone.
func (f *Fleet) StartSpare(ctx context.Context, snap store.Snapshot) (id string, live *Live, release func(), err error) {
	if f.cfg.Disk.Level().Short() {
		return "", nil, nil, errNoRoom
	}
	record := newRecord(ctx, snap)
	live, release, err = f.acquire(ctx, record.ID, time.Time{}, &record)
	return record.ID, live, release, err
}

// TakeSpare makes a spare a sandbox like any other, and reports whether it was still there.
func (f *Fleet) TakeSpare(ctx context.Context, id string) (taken bool, _ error) {
	err := f.with(id, func(s *slot) error {
		if s.spare == nil || s.live == nil || s.live.dead() {
			return nil
		}
		s.spare.CreatedAt, s.spare.Node = store.Now(), f.cfg.Node.Fence()
		if err := f.cfg.DB.CreateSandbox(ctx, *s.spare); err != nil {
			return err
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		s.spare, taken = nil, true
		return nil
	})
	return taken, err
}

// DropSpare ends a spare, unless it has been taken.
func (f *Fleet) DropSpare(id string) {
	_ = f.with(id, func(s *slot) error { // If the fleet has closed, it is gone.
		if s.spare != nil {
			f.stopAndSaveLocked(s)
		}
		return nil
	})
}
