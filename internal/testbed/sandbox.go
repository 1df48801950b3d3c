package testbed

import (
	"bytes"
	"os/exec"
	"testing"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/runtime/namespaces"
	"github.com/berth/berth/internal/sandbox/runtime/oci"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// Runtime returns the default runtime.
func Runtime(t testing.TB) sandbox.Runtime {
	rt := Must(namespaces.New(Guest(t)))(t)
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
	rt := Must(oci.New(t.Context(), Guest(t), program, flags...))(t)
	t.Cleanup(func() { Check(t, rt.Close()) })
	return rt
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
