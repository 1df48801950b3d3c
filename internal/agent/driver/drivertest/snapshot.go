package drivertest

import (
	"context"
	"path/filepath"
	"sync"
	"testing"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/claude"
	"github.com/berth/berth/internal/agent/driver/codex"
	"github.com/berth/berth/internal/agent/driver/gemini"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/runtime/namespaces"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/snapshot"
	tb "github.com/berth/berth/internal/testbed"
)

var defaultSpec = sync.OnceValues(func() (spec sandbox.Spec, err error) {
	ctx := context.Background()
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
	snap, err := build.Base{Snapshots: snapshots, Runtime: rt, CLIs: []driver.Info{gemini.Driver{}.Info(), codex.Driver{}.Info(), claude.Driver{}.Info()}, CacheDir: tb.CacheDir(), Progress: func(string) {}}.Default(ctx)
	if err != nil {
		return spec, err
	}
	return fleet.Spec(snapshots, snap.Content, ""), nil
})

// DefaultSpec describes a new sandbox on the default snapshot.
func DefaultSpec(t testing.TB) sandbox.Spec {
	tb.NotQuick(t, "it needs the real CLIs")
	spec := tb.Must(defaultSpec())(t)
	spec.Dir = tb.TempDir(t)
	return spec
}
