package fleet

import (
	"context"
	"errors"
	"log/slog"
	"syscall"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// A Replacement describes how [Lease.Replace] swaps a sandbox's files.
type Replacement struct {
	// Record stores the sandbox's new head and epoch. left is a snapshot of the files being replaced.
	Record func(left db.Snapshot) error
	// DiscardUnsaved continues even if the current files cannot be saved. left is then the last saved state.
	DiscardUnsaved bool
}

// Replace ends the sandbox's processes and replaces its files. If this lease had woken the sandbox, it restarts without queueing for capacity.
func (l *Lease) Replace(ctx context.Context, r Replacement) error {
	f, s := l.fleet, l.slot
	save := func(ctx context.Context) error {
		if err := l.save(ctx, saveOptions{}); !r.DiscardUnsaved {
			return Unsaved(err)
		}
		return nil
	}
	return f.step(ctx, s, stopping, func() error {
		if s.instance != nil {
			if err := save(ctx); err != nil { // Save before stopping, so that a failure leaves the sandbox running.
				return err
			}
			_ = f.stop(s) // stop has logged the error.
		}
		ctx := context.WithoutCancel(ctx)
		var left db.Snapshot
		err := save(ctx)
		if err == nil {
			left, err = f.Head(ctx, s.id)
		}
		if err == nil {
			err = r.Record(left)
		}
		if err != nil {
			f.park(s)
			return err
		}
		// The epoch has made the directory stale, even if it cannot be moved.
		if err := f.discard(s); err != nil || l.Instance == nil {
			return err
		}
		if err := f.start(ctx, l.ctx, s, time.Now().Add(f.cfg.QueueTimeout)); err != nil {
			return err
		}
		l.Instance = s.instance
		return nil
	})
}

// Unsaved converts a failed save into the client-facing error that refuses to replace the files. It returns nil for nil.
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
