package drivertest

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/install"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/runtime/namespaces"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/snapshot"
	tb "github.com/berth/berth/internal/testbed"
)

// specs has what [DefaultSpec] has made, by the CLI's name.
var specs sync.Map

// DefaultSpec describes a new sandbox on the default snapshot, with one CLI, which it installs if need be.
func DefaultSpec(t testing.TB, cli driver.Info) sandbox.Spec {
	tb.NotQuick(t, "it needs the real CLIs")
	once, _ := specs.LoadOrStore(cli.Name, sync.OnceValues(func() (sandbox.Spec, error) { return defaultSpec(context.Background(), cli) }))
	spec := tb.Must(once.(func() (sandbox.Spec, error))())(t)
	spec.Dir = tb.TempDir(t)
	return spec
}

func defaultSpec(ctx context.Context, cli driver.Info) (spec sandbox.Spec, err error) {
	dir, err := tb.SharedDir()
	if err != nil {
		return spec, err
	}
	trash, err := layer.OpenTrash(filepath.Join(dir, "trash"))
	if err != nil {
		return spec, err
	}
	defer trash.Close()
	database, err := db.Open(ctx, filepath.Join(dir, "berth.db"))
	if err != nil {
		return spec, err
	}
	defer database.Close()
	snapshots, err := snapshot.Open(ctx, dir, database, nil, trash) // It will have no checkpoints.
	if err != nil {
		return spec, err
	}
	defer snapshots.Close()
	guest, err := tb.BuildGuest()
	if err != nil {
		return spec, err
	}
	rt, err := namespaces.New(guest)
	if err != nil {
		return spec, err
	}
	defer rt.Close()
	installer := install.Open(ctx, install.Config{Cache: install.Cache(tb.CacheDir()), CLIs: []driver.Info{cli}, Runtime: rt, Scratch: dir})
	defer installer.Close()
	cliLayer := filepath.Join(dir, "cli-layer")
	if err := errors.Join(installer.Ensure(ctx, cli.Name, func(string) {}), installer.WriteLayer(cliLayer)); err != nil {
		return spec, err
	}
	snapshots.SetServerLayer(cliLayer)
	snap, err := build.Base{Snapshots: snapshots, Runtime: rt, Progress: func(string) {}}.Default(ctx)
	if err != nil {
		return spec, err
	}
	spec = fleet.Spec(snapshots, snap.Content, "")
	spec.Programs = installer.Programs()
	return spec, nil
}
