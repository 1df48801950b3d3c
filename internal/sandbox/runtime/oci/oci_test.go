package oci_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/runtime/oci"
	"github.com/berth/berth/internal/sandbox/sandboxtest"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

func bare(t testing.TB) sandbox.Spec { return tb.Must(build.Bare(tb.TempDir(t)))(t) }

func TestCrun(t *testing.T) { sandboxtest.Run(t, tb.OCIRuntime(t, "crun"), sandboxtest.Linux) }

func TestRunsc(t *testing.T) {
	rt := tb.OCIRuntime(t, "runsc")
	sandboxtest.Run(t, rt, sandboxtest.GVisor)

	// Debian 12's runsc rejects AT_NO_AUTOMOUNT, which its coreutils pass to statx, and its setsid returns zero.
	t.Run("Stat", func(t *testing.T) {
		if runtime.GOARCH != "amd64" {
			t.Skip("berth works around it only on amd64")
		}
		const script = "printf 12345 > file; stat -c %s file; ls -d /usr; stat /none || true"
		const session = `perl -MPOSIX -e 'exit if fork && wait; print setsid() == $$, " ", setsid()'`
		box := tb.Start(t, rt, bare(t))
		tb.Equal(t, "setsid, and again", tb.Shell(t, box, session), "1 -1")
		tb.Equal(t, "stat", tb.Shell(t, box, "exec 2>&1; "+script), "5\n/usr\nstat: cannot statx '/none': No such file or directory\n")
	})
}

func TestFailureIsExplained(t *testing.T) {
	_, err := sandbox.Start(t.Context(), tb.OCIRuntime(t, "crun", "--no-such-flag"), bare(t))
	tb.Contains(t, "the error", fmt.Sprint(err), "crun: exit status", "--no-such-flag")
}

func TestRefusals(t *testing.T) {
	if layer.HostFormat() != layer.Shifted {
		t.Skip("an OCI runtime needs root")
	}
	for program, want := range map[string]string{"no-such-runtime": "cannot find the runtime", "true": "is not an OCI runtime", "false": "is not an OCI runtime"} {
		_, err := oci.New(t.Context(), tb.Guest(t), program)
		tb.Contains(t, "the error", fmt.Sprint(err), program, want)
	}
}

func TestOrdinaryUserIsRefused(t *testing.T) {
	if os.Geteuid() == 0 {
		tb.RerunAsNobody(t, "^TestOrdinaryUserIsRefused$")
		return
	}
	_, err := oci.New(t.Context(), tb.Guest(t), "crun")
	tb.Contains(t, "the error", fmt.Sprint(err), "needs a root server")
}

// BenchmarkStart starts a sandbox, runs true, and closes it.
func BenchmarkStart(b *testing.B) {
	run := func(b *testing.B, rt sandbox.Runtime) {
		spec := bare(b)
		for b.Loop() {
			box := tb.Must(sandbox.Start(b.Context(), rt, spec))(b)
			tb.Must(box.Run(b.Context(), sandbox.Command{Args: []string{"true"}}))(b)
			tb.Check(b, box.Close())
		}
	}
	b.Run("namespaces", func(b *testing.B) { run(b, tb.Runtime(b)) })
	for _, program := range []string{"crun", "runsc"} {
		b.Run(program, func(b *testing.B) { run(b, tb.OCIRuntime(b, program)) })
	}
}
