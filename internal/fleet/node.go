package fleet

import (
	"context"
	"path/filepath"

	"github.com/berth/berth/internal/fault"
)

// In a cluster a sandbox has a directory only on its owner, which keeps it
// for as long as it has a slot. What outlasts that is its head.

// Room returns how many more sandboxes could be live, with none parked but spares.
func (f *Fleet) Room() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	room := f.cfg.MaxLive - f.room.taken - len(f.room.queue)
	for _, s := range f.slots {
		if s.spare != nil && s.live != nil {
			room++
		}
	}
	return room
}

// Secure makes files that a client has written outlast this node. On a single machine they are on its disk already.
func (f *Fleet) Secure(ctx context.Context, id string) error {
	if f.cfg.Node == nil {
		return nil
	}
	return f.with(id, func(s *slot) error { return f.saveLocked(ctx, s) })
}

// Evict removes the directory of a sandbox that has no slot, unless it has files
// that can be saved later. Those that never can, as when they are over the limit, are lost.
func (f *Fleet) Evict(ctx context.Context, id string) error {
	if filepath.Dir(f.dir(id)) != filepath.Clean(f.cfg.Dir) || filepath.Base(id) != id {
		return nil // No sandbox has such an id.
	}
	if IsDirty(f.dir(id)) {
		err := f.saveLocked(ctx, &slot{id: id})
		if err != nil && (fault.Code(err) == "" || fault.Unavailable.Is(err)) {
			return err
		}
	}
	return f.cfg.Trash.Put(f.dir(id))
}

// Drain parks each sandbox as soon as nobody uses it.
func (f *Fleet) Drain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.draining = true
	for _, s := range f.slots {
		if s.idle != nil && !f.closed {
			f.parkLocked(s)
		}
	}
}
