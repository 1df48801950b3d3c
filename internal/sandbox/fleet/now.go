package fleet

import (
	"context"

	"github.com/berth/berth/internal/storage/db"
)

// Now is [Fleet.Head], after it has saved what the head may lack. It never starts the sandbox.
func (f *Fleet) Now(ctx context.Context, id string) (db.Snapshot, error) {
	if err := f.cfg.Ownership.Find(ctx, id); err != nil {
		return db.Snapshot{}, err
	}
	if !f.mayBeUnsaved(id) {
		return f.Head(ctx, id)
	}
	l, err := f.Acquire(ctx, id, Manage)
	if err != nil {
		return db.Snapshot{}, err
	}
	defer l.Release()
	if err := f.step(ctx, l.slot, saving, func() error { return l.save(ctx, saveOptions{overLimit: true}) }); err != nil {
		return db.Snapshot{}, err
	}
	return f.Head(ctx, id)
}

// mayBeUnsaved is false for a sandbox in which only a warm-up has run, whose half-written files must not be saved.
func (f *Fleet) mayBeUnsaved(id string) bool {
	running := f.Peek(id)
	if running == nil {
		return f.host.dirty(id)
	}
	running.mu.Lock()
	defer running.mu.Unlock()
	return running.used
}
