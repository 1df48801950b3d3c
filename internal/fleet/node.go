package fleet

import (
	"context"
	"path/filepath"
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

// Evict saves and removes the directory of a sandbox that has no slot. If it cannot be saved, it stays.
func (f *Fleet) Evict(ctx context.Context, id string) error {
	if filepath.Dir(f.dir(id)) != filepath.Clean(f.cfg.Dir) || filepath.Base(id) != id {
		return nil // No sandbox has such an id.
	}
	if IsDirty(f.dir(id)) {
		if err := f.trySaveParkedLocked(ctx, &slot{id: id}); err != nil {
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
