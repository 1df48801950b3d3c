package cgroup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/sandbox/limit/cgroup"
	tb "github.com/berth/berth/internal/testbed"
)

// inUnit returns what stands for /proc/self, of a process that is in a unit with those files.
func inUnit(t *testing.T, unit string, files map[string]string) (proc string) {
	proc, own := v2Host(t, "", "")
	dir := filepath.Join(filepath.Dir(own), unit)
	tb.Check(t, os.MkdirAll(dir, 0o755))
	tb.Check(t, os.WriteFile(proc+"/cgroup", []byte("0::/system.slice/"+unit+"\n"), 0o644))
	for name, text := range files {
		tb.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return proc
}

// fakeBusctl puts a script in its place, and returns how to ask for the arguments that it got.
func fakeBusctl(t *testing.T, script string) (asked func() string) {
	bin := t.TempDir()
	tb.Check(t, os.WriteFile(bin+"/busctl", []byte("#!/bin/sh\necho \"$@\" > "+bin+"/asked\n"+script), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	return func() string { return read(bin, "asked") }
}

var withAShell = map[string]string{"cgroup.procs": fmt.Sprintln(os.Getppid()) + fmt.Sprintln(os.Getpid()), "memory.max": "max\n", "cpu.max": "max 100000\n"}

func TestEnterScope(t *testing.T) {
	proc := inUnit(t, "session-3.scope", withAShell)
	asked := fakeBusctl(t, `echo "0::/system.slice/$9" > `+proc+"/cgroup")
	done := tb.Must(cgroup.EnterScopeAt(t.Context(), proc, limits))(t)
	tb.Contains(t, "the call", asked(), "StartTransientUnit", fmt.Sprint("PIDs au 1 ", os.Getpid()), "Delegate b true")
	tb.Equal(t, "of the user's manager", strings.HasPrefix(asked(), "--user"), os.Geteuid() != 0)
	tb.Equal(t, "processes that keep the session", len(tb.Family(os.Getpid()))-1, 1)
	done()
	tb.Equal(t, "processes afterwards", len(tb.Family(os.Getpid()))-1, 0)
}

func TestAScopeIsRefused(t *testing.T) {
	fakeBusctl(t, "echo Failed to connect to bus >&2; exit 1")
	done, err := cgroup.EnterScopeAt(t.Context(), inUnit(t, "session-3.scope", withAShell), limits)
	defer done()
	tb.Contains(t, "the error", fmt.Sprint(err), "Failed to connect to bus")
	tb.Equal(t, "processes left", len(tb.Family(os.Getpid()))-1, 0)
}

func TestCgroupsThatAreNotLeft(t *testing.T) {
	asked := fakeBusctl(t, "exit 1")
	for what, proc := range map[string]string{
		"a service":        inUnit(t, "app.service", withAShell),
		"one with a limit": inUnit(t, "run-1.scope", map[string]string{"cgroup.procs": withAShell["cgroup.procs"], "memory.max": "1000000000\n"}),
		"its own":          inUnit(t, "run-2.scope", map[string]string{"cgroup.procs": fmt.Sprintln(os.Getpid())}),
	} {
		tb.Must(cgroup.EnterScopeAt(t.Context(), proc, limits))(t)()
		tb.Equal(t, "the call from "+what, asked(), "")
	}
}
