package testbed

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	builder "github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/driver/claude"
	"github.com/berth/berth/internal/driver/codex"
	"github.com/berth/berth/internal/driver/gemini"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/namespaces"
	"github.com/berth/berth/internal/sandbox/oci"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/store"
)

// Runtime returns the default runtime.
func Runtime(t testing.TB) sandbox.Runtime {
	rt := Must(namespaces.New(Binary(t)))(t)
	t.Cleanup(func() { Check(t, rt.Close()) })
	return rt
}

// NeedOCI skips a test that cannot run the named OCI runtime.
func NeedOCI(t testing.TB, program string) {
	t.Helper()
	NotQuick(t, "it needs "+program)
	if layer.HostFormat() != layer.Shifted {
		t.Skipf("%s needs root", program)
	}
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
}

// OCIRuntime returns the named OCI runtime, or skips the test.
func OCIRuntime(t testing.TB, program string, flags ...string) sandbox.Runtime {
	t.Helper()
	NeedOCI(t, program)
	rt := Must(oci.New(t.Context(), Binary(t), program, flags...))(t)
	t.Cleanup(func() { Check(t, rt.Close()) })
	return rt
}

// CLIs describes the three CLIs, in the server's order.
func CLIs() []driver.Info {
	return []driver.Info{gemini.Driver{}.Info(), codex.Driver{}.Info(), claude.Driver{}.Info()}
}

var defaultSpec = sync.OnceValues(func() (spec sandbox.Spec, err error) {
	ctx := context.Background()
	dir, err := SharedDir()
	if err != nil {
		return spec, err
	}
	trash, err := layer.OpenTrash(filepath.Join(dir, "trash"))
	if err != nil {
		return spec, err
	}
	defer trash.Close()
	db, err := store.Open(ctx, filepath.Join(dir, "berth.db"))
	if err != nil {
		return spec, err
	}
	defer db.Close()
	snapshots, err := snapshot.Open(ctx, dir, db, nil, trash) // It will have no checkpoints.
	if err != nil {
		return spec, err
	}
	defer snapshots.Close()
	guest, err := BuildBinary()
	if err != nil {
		return spec, err
	}
	rt, err := namespaces.New(guest)
	if err != nil {
		return spec, err
	}
	defer rt.Close()
	snap, err := builder.Base{Snapshots: snapshots, Runtime: rt, CLIs: CLIs(), CacheDir: CacheDir(), Progress: func(string) {}}.Default(ctx)
	if err != nil {
		return spec, err
	}
	return snapshots.Spec(snap, "")
})

// DefaultSpec describes a new sandbox on the default snapshot.
func DefaultSpec(t testing.TB) sandbox.Spec {
	NotQuick(t, "it needs the real CLIs")
	spec := Must(defaultSpec())(t)
	spec.Dir = TempDir(t)
	return spec
}

// Start starts a sandbox that ends with the test.
func Start(t testing.TB, rt sandbox.Runtime, spec sandbox.Spec) *sandbox.Sandbox {
	t.Helper()
	box := Must(sandbox.Start(t.Context(), rt, spec))(t)
	t.Cleanup(func() { Check(t, box.Close()) })
	return box
}

// Shell runs a script that must succeed, and returns its output.
func Shell(t testing.TB, box *sandbox.Sandbox, script string) string {
	t.Helper()
	var out bytes.Buffer
	code, err := box.Run(t.Context(), sandbox.Command{Args: []string{"bash", "-ec", script}, Stdout: &out, Stderr: &out})
	if err != nil || code != 0 {
		t.Fatalf("%s\nexit code %d, error %v:\n%s", script, code, err, &out)
	}
	return out.String()
}
