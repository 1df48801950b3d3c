package fleet

import (
	"context"
	"log/slog"
	"path"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/sandbox/limit"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// A Recorder is given a snapshot of a sandbox's files to store, or the reason that there is none. Until it
// returns, the snapshot is the sandbox's head, so that no collection can free it. It must not save or wake the sandbox.
type Recorder func(db.Snapshot, error) error

// Checkpoint saves the sandbox's files, whether it is live or parked, unless they are over the disk limit.
func (l *Lease) Checkpoint(ctx context.Context, record Recorder) error {
	return l.recordHead(ctx, record, func() error { return l.save(ctx, saveOptions{measure: true}) })
}

// Baseline is Checkpoint for a turn that is about to begin in a sandbox that has been woken. It saves files that are over the
// limit too. If they cannot be saved, unsaved is told, and record is given the last that were.
//
// It skips the save if only a warm-up has run since the last, which spares a new chat's first turn the wait.
func (l *Lease) Baseline(ctx context.Context, unsaved func(), record Recorder) error {
	return l.recordHead(ctx, record, func() error {
		if !l.markUsed() {
			return nil
		}
		l.closeEarlyResident() // One that is starting has half-written files.
		if err := l.save(ctx, saveOptions{overLimit: true}); err != nil {
			slog.Warn("cannot checkpoint a sandbox", "sandbox", l.slot.id, "error", err)
			unsaved()
		}
		return ctx.Err()
	})
}

// recordHead calls record exactly once.
func (l *Lease) recordHead(ctx context.Context, record Recorder, save func() error) error {
	f := l.fleet
	if err := f.begin(ctx, l.slot, saving); err != nil {
		return record(db.Snapshot{}, err)
	}
	defer f.settle(l.slot)
	if err := save(); err != nil {
		return record(db.Snapshot{}, err)
	}
	return record(f.Head(ctx, l.slot.id))
}

// save is for a step.
func (l *Lease) save(ctx context.Context, opts saveOptions) error {
	return l.fleet.host.save(ctx, l.slot.id, l.slot.instance, opts)
}

// Persist makes files that a client has written outlast a power loss, or the loss of this node. With no paths, it saves all.
func (l *Lease) Persist(ctx context.Context, paths ...string) error {
	opts := saveOptions{overLimit: true, durable: true}
	for _, name := range paths {
		if name = path.Clean(layer.Abs(name))[1:]; !strings.HasPrefix(name+"/", layer.Usr+"/") {
			name = path.Join(layer.Root, name)
		}
		opts.paths = append(opts.paths, name)
	}
	return l.fleet.step(ctx, l.slot, saving, func() error { return l.save(ctx, opts) })
}

// Head returns a sandbox's files as of its latest checkpoint, to read. The snapshot is not stored.
func (f *Fleet) Head(ctx context.Context, id string) (db.Snapshot, error) {
	record, err := f.cfg.DB.Sandbox(ctx, id)
	if err != nil {
		return db.Snapshot{}, err
	}
	origin, err := f.cfg.Snapshots.Get(ctx, record.SnapshotID)
	return db.Snapshot{ID: ident.New("snap"), Kind: db.Checkpoint, Content: origin.Content, Checkpoint: record.Head, CreatedAt: db.Now()}, err
}

// TakeDropped returns the event of the files that the sandbox has lost since it was last asked, if any.
func (l *Lease) TakeDropped() []event.Data {
	if dropped, ok := limit.TakeDropped(l.fleet.machine.dir(l.slot.id)); ok {
		return []event.Data{dropped}
	}
	return nil
}
