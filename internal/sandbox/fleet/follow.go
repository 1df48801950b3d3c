package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/overlay"
	"github.com/berth/berth/internal/storage/fs/patch"
)

// followPoll is how often a follower looks at the record of a sandbox that is not live here.
const followPoll = time.Second

// Follow is [sandbox.Sandbox.Follow] across parking, wakes and rewinds. It takes no lease, so it neither starts the
// sandbox nor keeps it live. When another node owns the sandbox, it returns a redirect.
func (f *Fleet) Follow(ctx context.Context, id string, report func(sandbox.Changes) error) error {
	var (
		followed *Instance
		known    *db.Sandbox // as of the last reset, or of a later head with the same visible files
	)
	for {
		if err := f.cfg.Ownership.Find(ctx, id); err != nil {
			return err
		}
		record, err := f.cfg.DB.Sandbox(ctx, id)
		if err != nil {
			return err
		}
		switch running := f.Peek(id); {
		case running != nil && running != followed:
			followed = running
			err = running.Follow(ctx, func(changes sandbox.Changes) error {
				known = &record
				return report(changes)
			})
			if errors.Is(err, sandbox.ErrLost) {
				err = nil
			}
		case known == nil || f.mayDiffer(ctx, *known, record):
			known, err = &record, report(sandbox.Changes{Reset: true})
		default:
			known = &record
		}
		if err != nil {
			return err
		}
		if f.awaitStart(ctx, id, followed); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// mayDiffer reports whether the files that git sees may differ between two records of a sandbox. A reset after each
// parking would be simpler, but a client that answers it by reading a file would wake the sandbox, for ever.
func (f *Fleet) mayDiffer(ctx context.Context, before, after db.Sandbox) bool {
	if before.Epoch != after.Epoch {
		return true
	}
	if before.Head == after.Head {
		return false
	}
	from, err1 := f.workspaceOf(ctx, before)
	to, err2 := f.workspaceOf(ctx, after)
	if err1 != nil || err2 != nil { // The earlier head may have been collected.
		return true
	}
	changes, err := patch.Changes(ctx, from, to, ".")
	return err != nil || len(changes) > 0
}

func (f *Fleet) workspaceOf(ctx context.Context, record db.Sandbox) (overlay.View, error) {
	head, err := f.headOf(ctx, record)
	if err != nil {
		return overlay.View{}, err
	}
	files, err := f.cfg.Snapshots.Files(head)
	if err != nil {
		return overlay.View{}, err
	}
	return files.Workspace()
}

// awaitStart waits, for at most followPoll, until a sandbox has an instance here other than old.
func (f *Fleet) awaitStart(ctx context.Context, id string, old *Instance) {
	ctx, cancel := context.WithTimeout(ctx, followPoll)
	defer cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	for {
		if s := f.slots[id]; s != nil && s.instance != nil && s.instance != old || f.waitLocked(ctx, &f.started) != nil {
			return
		}
	}
}

func (f *Fleet) notifyStarted() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.started.notify()
}
