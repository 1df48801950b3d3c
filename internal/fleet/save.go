package fleet

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/checkpoint"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/limit"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/store"
)

// A save says how a sandbox's head is brought up to date.
type save struct {
	// overLimit saves files that are over the disk limit too, so that they are not lost.
	overLimit bool
	durable   bool     // at once, and not only with the snapshot that is stored next
	paths     []string // if set, all that is saved; they are below the writable layer
}

// A Recorder is given a snapshot of a sandbox's files to store, or the reason that there is none. Until it
// returns, the snapshot is the sandbox's head, so that no collection can free it. It must not use the sandbox.
type Recorder func(store.Snapshot, error) error

// Checkpoint saves a sandbox's files, whether it is live or parked, unless they are over the disk limit.
func (f *Fleet) Checkpoint(ctx context.Context, id string, record Recorder) error {
	return f.snapshot(ctx, id, record, func(s *slot) error {
		if s.live != nil {
			s.live.guard.Doubt()
		}
		return f.saveLocked(ctx, s, save{})
	})
}

// CheckpointAnyway is Checkpoint for files that must not be lost, even if they are over the
// limit. If they cannot be saved, unsaved is told, and record is given the last that were.
func (f *Fleet) CheckpointAnyway(ctx context.Context, id string, unsaved func(), record Recorder) error {
	return f.snapshot(ctx, id, record, func(s *slot) error {
		if err := f.saveLocked(ctx, s, save{overLimit: true}); err != nil {
			slog.Warn("cannot checkpoint a sandbox", "sandbox", id, "error", err)
			unsaved()
		}
		return ctx.Err()
	})
}

// LastCheckpoint gives record a sandbox's files as they were last saved.
func (f *Fleet) LastCheckpoint(ctx context.Context, id string, record Recorder) error {
	return f.snapshot(ctx, id, record, func(*slot) error { return nil })
}

func (f *Fleet) snapshot(ctx context.Context, id string, record Recorder, save func(*slot) error) error {
	s, err := f.enter(id, true) // Once the caller has let go, a start that needs its place waits, and is not refused.
	if err != nil {
		return record(store.Snapshot{}, err)
	}
	defer f.leave(s, true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := save(s); err != nil {
		return record(store.Snapshot{}, err)
	}
	return record(f.Head(ctx, id))
}

// Head returns a sandbox's files as of its latest checkpoint, to read. The snapshot is not stored.
func (f *Fleet) Head(ctx context.Context, id string) (store.Snapshot, error) {
	record, err := f.cfg.DB.Sandbox(ctx, id)
	if err != nil {
		return store.Snapshot{}, err
	}
	origin, err := f.cfg.Snapshots.Get(ctx, record.SnapshotID)
	return store.Snapshot{ID: ident.New("snap"), Kind: store.Checkpoint, Content: origin.Content, Checkpoint: record.Head, CreatedAt: store.Now()}, err
}

// Persist makes files that a client has written outlast a power loss, or the loss of this node. With no paths, it saves all.
func (f *Fleet) Persist(ctx context.Context, id string, paths ...string) error {
	how := save{overLimit: true, durable: true}
	for _, name := range paths {
		if name = path.Clean(sandbox.Abs(name))[1:]; !strings.HasPrefix(name+"/", layer.Usr+"/") {
			name = path.Join(layer.Root, name)
		}
		how.paths = append(how.paths, name)
	}
	return f.with(id, func(s *slot) error { return f.saveLocked(ctx, s, how) })
}

// saveLocked brings a sandbox's head up to date. It needs s.mu.
func (f *Fleet) saveLocked(ctx context.Context, s *slot, how save) error {
	if err := f.checkDiskLocked(s, how); err != nil {
		return err
	}
	record, err := f.cfg.DB.Sandbox(ctx, s.id)
	if err != nil {
		return err
	}
	if s.live == nil { // The directory of one that runs is its files, whatever has become of the stamp.
		if boot, err := f.stampedBoot(record); boot == "" {
			return err
		}
	}
	dir := f.dir(s.id)
	source := checkpoint.Source{Dir: sandbox.Upper(dir), Previous: record.Head}
	if s.live != nil {
		source.Freeze = func() func() { return s.live.Freeze(ctx) }
	}
	began := time.Now()
	list := func(head string) error {
		if head == record.Head && !how.durable {
			return nil
		}
		if s.live != nil { // It may have grown since.
			if err := f.checkDiskLocked(s, how); err != nil {
				return err
			}
		}
		return f.cfg.DB.SetHead(ctx, s.id, head, how.durable || s.live == nil)
	}
	if how.paths != nil {
		err = f.cfg.Snapshots.Checkpoints().SavePaths(ctx, source, how.paths, list)
	} else {
		err = f.cfg.Snapshots.Checkpoints().Save(ctx, source, list)
	}
	if err != nil {
		f.cfg.Snapshots.Tidy()
		return err
	}
	_ = os.Chtimes(sandbox.DirtyMark(dir), began, began)
	return nil
}

// checkDiskLocked refuses files that are over the limit, unless they are to be saved anyway. It needs s.mu.
func (f *Fleet) checkDiskLocked(s *slot, how save) (err error) {
	if s.live != nil {
		err = s.live.guard.CheckDisk()
	} else {
		err = f.cfg.Limits.CheckParked(f.dir(s.id))
	}
	// A client's file may be among those that have just been dropped.
	if how.overLimit && fault.Code(err) == "disk_limit" && (how.paths == nil || !errors.Is(err, limit.ErrDropped)) {
		return nil
	}
	return err
}

// TakeDropped returns the event of the files that a sandbox has lost since it was last asked, if any.
func (f *Fleet) TakeDropped(id string) []event.Data {
	if dropped, ok := limit.TakeDropped(f.dir(id)); ok {
		return []event.Data{dropped}
	}
	return nil
}
