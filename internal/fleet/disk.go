package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/berth/berth/internal/checkpoint"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/store"
)

// A sandbox's directory is never synced: what lasts is its latest checkpoint,
// its head. The directory can be newer, and is used as long as its stamp shows
// that the machine has not restarted, the data directory has not been copied,
// and the sandbox has not been rewound.

var bootID = sync.OnceValue(func() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ident.New("unknown")
	}
	return string(id)
})

func (f *Fleet) dir(id string) string { return filepath.Join(f.cfg.Dir, id) }

func dirtyMark(dir string) string { return filepath.Join(dir, "dirty") }

// IsDirty reports whether the sandbox in dir may have files that its head lacks.
func IsDirty(dir string) bool {
	_, err := os.Stat(dirtyMark(dir))
	return err == nil
}

func (f *Fleet) stamp(record store.Sandbox) (path, text string) {
	dir := f.dir(record.ID)
	if info, err := os.Stat(sandbox.Upper(dir)); err == nil {
		text = fmt.Sprintln(record.Epoch, info.Sys().(*syscall.Stat_t).Ino, bootID())
	}
	return filepath.Join(dir, "stamp"), text
}

func (f *Fleet) intact(record store.Sandbox) bool {
	path, want := f.stamp(record)
	have, _ := os.ReadFile(path)
	return want != "" && string(have) == want
}

// ensureDir restores a sandbox's directory from its head, unless it is intact.
func (f *Fleet) ensureDir(ctx context.Context, record store.Sandbox) error {
	if f.intact(record) {
		return nil
	}
	dir := f.dir(record.ID)
	if err := errors.Join(f.cfg.Trash.Put(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	if err := f.cfg.Snapshots.Checkpoints().Restore(ctx, record.Head, sandbox.Upper(dir)); err != nil {
		return errors.Join(err, f.cfg.Trash.Put(dir))
	}
	path, text := f.stamp(record)
	return os.WriteFile(path, []byte(text), 0o600)
}

// Checkpoint durably records a sandbox's files, whether it is live or parked.
// It returns a snapshot of them, for the caller to store while it has the
// sandbox acquired, or before anything else can use it.
func (f *Fleet) Checkpoint(ctx context.Context, id string) (store.Snapshot, error) {
	if err := f.with(id, func(s *slot) error { return f.saveLocked(ctx, s) }); err != nil {
		return store.Snapshot{}, err
	}
	return f.Head(ctx, id)
}

// Head returns a sandbox's files as of its latest checkpoint. The snapshot is not stored.
func (f *Fleet) Head(ctx context.Context, id string) (store.Snapshot, error) {
	record, err := f.cfg.DB.Sandbox(ctx, id)
	if err != nil {
		return store.Snapshot{}, err
	}
	origin, err := f.cfg.Snapshots.Get(ctx, record.SnapshotID)
	return store.Snapshot{ID: ident.New("snap"), Kind: store.Checkpoint, Content: origin.Content, Checkpoint: record.Head, CreatedAt: store.Now()}, err
}

// saveLocked brings a sandbox's head up to date. It needs s.mu.
func (f *Fleet) saveLocked(ctx context.Context, s *slot) error {
	if err := f.checkDiskLocked(s); err != nil {
		return err
	}
	record, err := f.cfg.DB.Sandbox(ctx, s.id)
	if err != nil || !f.intact(record) {
		return err
	}
	source := checkpoint.Source{Dir: sandbox.Upper(f.dir(s.id)), Previous: record.Head}
	if s.live != nil {
		source.Freeze = func() func() { return s.live.Freeze(ctx) }
	}
	err = f.cfg.Snapshots.Checkpoints().Save(ctx, source, func(head string) error {
		if head == record.Head {
			return nil
		}
		if s.live != nil { // It may have grown since.
			if err := f.checkDiskLocked(s); err != nil {
				return err
			}
		}
		return f.cfg.DB.SetHead(ctx, s.id, head, s.live == nil)
	})
	if err != nil {
		f.cfg.Snapshots.Tidy()
	}
	return err
}

// checkDiskLocked refuses files that are over the limit. It needs s.mu.
func (f *Fleet) checkDiskLocked(s *slot) error {
	if s.live != nil {
		return s.live.guard.CheckDisk()
	}
	return f.cfg.Limits.CheckParked(f.dir(s.id))
}

// Replace ends a sandbox's processes, and calls change, which gives it another
// head and epoch. Its next start restores those files.
func (f *Fleet) Replace(id string, change func() error) error {
	return f.with(id, func(s *slot) error {
		if err := change(); err != nil {
			return err
		}
		return f.dropLocked(s)
	})
}

// dropLocked ends a sandbox's processes, and throws away its directory. It needs s.mu.
func (f *Fleet) dropLocked(s *slot) error {
	if s.live != nil {
		_ = s.live.Close() // Its resident has nothing worth saving.
	}
	f.stopLocked(s)
	defer f.cfg.Snapshots.Tidy()
	return f.cfg.Trash.Put(f.dir(s.id))
}
