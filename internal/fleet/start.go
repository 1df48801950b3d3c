package fleet

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/space"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

// StartIn starts a sandbox that is no part of the fleet. The caller owns dir,
// and shuts the sandbox down.
func (f *Fleet) StartIn(ctx context.Context, snap store.Snapshot, dir string) (_ *Live, err error) {
	spec, err := f.cfg.Snapshots.Spec(snap, dir)
	if err != nil {
		return nil, err
	}
	releaseLayers, err := f.cfg.Snapshots.Use(ctx, snap.Layers)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			releaseLayers()
		}
	}()
	guard, err := f.cfg.Limits.Guard(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(guard.Breach(), err, guard.Close()) // A limit may be too low for the guest itself.
		}
	}()
	spec.Launch, spec.MaxProcesses = guard.Launch, guard.MaxProcesses()
	box, err := sandbox.Start(ctx, f.cfg.Runtime, spec)
	if err != nil {
		return nil, err
	}
	if err := box.WriteFile(ctx, gateway.CABundlePath, bytes.NewReader(f.cfg.Gateway.CABundle()), 0); err != nil {
		return nil, errors.Join(err, box.Close())
	}
	live := &Live{Sandbox: box, Link: f.cfg.Gateway.Serve(box.Gateway(), gateway.Owner{Tenant: tenant.Of(ctx), Sandbox: filepath.Base(dir)}), guard: guard}
	live.releaseLayers = releaseLayers
	live.HostChanged = snap.HostUsr != "" && snap.HostUsr != snapshot.HostFingerprint()
	guard.Watch(box, func() {
		if tell := f.stopped.Load(); tell != nil {
			(*tell)(filepath.Base(dir), live)
		}
	})
	return live, nil
}

// start finds the sandbox of s a place, puts its files on disk, and starts it. It needs s.mu.
func (f *Fleet) start(ctx context.Context, s *slot, deadline time.Time) (live *Live, err error) {
	var record store.Sandbox
	if s.spare != nil {
		record = *s.spare
	} else if record, err = f.cfg.DB.Sandbox(ctx, s.id); err != nil {
		return nil, err
	}
	ctx = tenant.With(ctx, record.Tenant)
	if err := f.takeShare(ctx, s, deadline); err != nil {
		return nil, err
	}
	if err := f.takePlace(ctx, deadline); err != nil {
		f.giveShare(s)
		return nil, err
	}
	if live, err = f.launch(ctx, record); err != nil {
		f.giveShare(s)
		f.givePlace()
	}
	return live, err
}

// roomToStart is what a sandbox takes before anything runs in it. With less, overlayfs would mount it read-only.
var roomToStart = space.Room{Bytes: 1 << 20, Files: 48}

// launch puts on disk the files of a sandbox that has a place, and starts it.
func (f *Fleet) launch(ctx context.Context, record store.Sandbox) (*Live, error) {
	defer f.cfg.Disk.Lend(space.Routine, roomToStart)() // It may be starting to have files deleted.
	dir := f.dir(record.ID)
	snap, err := f.cfg.Snapshots.Get(ctx, record.SnapshotID)
	if err == nil {
		err = f.ensureDir(ctx, record)
	}
	unsaved := IsDirty(dir)
	if err == nil && !unsaved {
		err = os.WriteFile(sandbox.DirtyMark(dir), nil, 0o600)
	}
	if err != nil {
		return nil, err
	}
	live, err := f.StartIn(ctx, snap, dir)
	if err == nil {
		live.Touched.Store(unsaved)
	}
	return live, err
}
