package fleet

import (
	"context"
	"errors"
	"log/slog"
	"syscall"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/store"
)

// A Replacement gives a sandbox other files.
type Replacement struct {
	// Record gives the sandbox another head and epoch. left has the files that it leaves.
	Record func(left store.Snapshot) error
	// DiscardUnsaved goes on if those cannot be saved. left then has the last that were.
	DiscardUnsaved bool
	// Restart, for a caller that has the sandbox acquired, starts it again in the same place.
	Restart bool
}

// Replace ends a sandbox's processes, and replaces its files. It returns the sandbox if it has restarted it.
func (f *Fleet) Replace(ctx context.Context, id string, r Replacement) (live *Live, err error) {
	err = f.with(id, func(s *slot) error {
		save := func() error {
			if err := f.saveLocked(ctx, s, save{}); !r.DiscardUnsaved {
				return Unsaved(err)
			}
			return nil
		}
		hadPlace := s.live != nil
		if hadPlace {
			if err := save(); err != nil { // while a refusal still costs nothing
				return err
			}
			f.shutDownLocked(s)
			defer func() {
				if s.live == nil {
					f.giveShare(s)
					f.givePlace()
				}
			}()
		}
		ctx = context.WithoutCancel(ctx)
		if err := save(); err != nil {
			return err
		}
		left, err := f.Head(ctx, id)
		if err == nil {
			err = r.Record(left)
		}
		if err != nil {
			f.saveParkedLocked(s)
			return err
		}
		// The epoch has made the directory stale, even if it cannot be moved.
		if err := f.dropLocked(s); err != nil || !r.Restart || !hadPlace {
			return err
		}
		record, err := f.cfg.DB.Sandbox(ctx, id)
		if err == nil {
			live, err = f.launch(ctx, record)
		}
		if err == nil && !f.setLiveLocked(s, live) {
			f.shutDownLocked(s)
			err = f.cfg.Node.Stopping(ErrClosed)
		}
		return err
	})
	return live, err
}

// Unsaved turns the error of a save, unless it is nil, into the refusal to replace those files.
func Unsaved(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	cause := "The server's log has the cause."
	if f, ok := errors.AsType[*fault.Error](err); ok {
		cause = f.Message
	} else if errors.Is(err, syscall.ENOSPC) {
		cause = "The server's disk is full."
	} else {
		slog.Error("cannot checkpoint a sandbox", "error", err)
	}
	return fault.Conflict.New("unsaved_files", "The sandbox's files cannot be saved, so going back would lose them. To go back anyway, set discard_unsaved. %s", cause)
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
