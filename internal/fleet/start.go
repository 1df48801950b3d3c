package fleet

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"

	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/snapshot"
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
	spec.Launch = guard.Launch
	box, err := sandbox.Start(ctx, f.cfg.Runtime, spec)
	if err != nil {
		return nil, err
	}
	if err := box.WriteFile(ctx, gateway.CABundlePath, bytes.NewReader(f.cfg.Gateway.CABundle()), 0); err != nil {
		return nil, errors.Join(err, box.Close())
	}
	guard.Watch(box.Done(), func() { _ = box.Close() }) // ShutDown has the same error.
	live := &Live{Sandbox: box, Link: f.cfg.Gateway.Serve(box.Gateway(), gateway.Owner{Tenant: tenant.Of(ctx), Sandbox: filepath.Base(dir)}), guard: guard}
	live.releaseLayers = releaseLayers
	live.HostChanged = snap.HostUsr != "" && snap.HostUsr != snapshot.HostFingerprint()
	return live, nil
}
