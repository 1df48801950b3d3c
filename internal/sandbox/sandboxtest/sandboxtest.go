// Package sandboxtest is the contract that every runtime must keep.
package sandboxtest

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

// A subject is a live sandbox under test.
type subject struct {
	*sandbox.Sandbox
	runtime sandbox.Runtime
	spec    sandbox.Spec
}

func start(t *testing.T, rt sandbox.Runtime) subject {
	spec := tb.Must(build.Bare(tb.TempDir(t)))(t)
	return subject{tb.Start(t, rt, spec), rt, spec}
}

func (s subject) shell(t *testing.T, script string) string {
	t.Helper()
	return strings.TrimSpace(tb.Shell(t, s.Sandbox, script))
}

// Run checks a runtime. Each check has a sandbox of its own.
func Run(t *testing.T, rt sandbox.Runtime) {
	for name, check := range map[string]func(*testing.T, subject){
		"Output":             checkOutput,
		"BinaryStdio":        checkBinaryStdio,
		"Streaming":          checkStreaming,
		"Signals":            checkSignals,
		"StartErrors":        checkStartErrors,
		"CancelKillsTree":    checkCancelKillsTree,
		"BackgroundChild":    checkBackgroundChild,
		"OrphansAreReaped":   checkOrphansAreReaped,
		"Files":              checkFiles,
		"FileErrors":         checkFileErrors,
		"LinksResolveInside": checkLinksResolveInside,
		"FilesOutliveIt":     checkFilesOutliveIt,
		"NothingOutlivesIt":  checkNothingOutlivesIt,
		"NoHostFiles":        checkNoHostFiles,
		"NoOtherSandbox":     checkNoOtherSandbox,
		"OnlyLoopback":       checkOnlyLoopback,
		"Gateway":            checkGateway,
		"Privileges":         checkPrivileges,
		"GuestIsProtected":   checkGuestIsProtected,
	} {
		t.Run(name, func(t *testing.T) { check(t, start(t, rt)) })
	}
}

func checkFilesOutliveIt(t *testing.T, s subject) {
	s.shell(t, "echo kept > note; rm /etc/hostname; echo kept > "+sandbox.StateDir+"/note; echo lost > /run/note")
	tb.Check(t, s.Close())
	s.Sandbox = tb.Start(t, s.runtime, s.spec)
	tb.Equal(t, "files", s.shell(t, "cat note "+sandbox.StateDir+"/note; test ! -e /etc/hostname; test ! -e /run/note"), "kept\nkept")
}

func checkNothingOutlivesIt(t *testing.T, s subject) {
	marker := tb.Marker()
	s.shell(t, "(trap '' TERM HUP; setsid sleep "+marker+" &) >/dev/null 2>&1")
	tb.Eventually(t, "the detached process runs", func() bool { return tb.Sleepers(marker) == 1 })
	running := tb.Must(s.Start(t.Context(), sandbox.Command{Args: []string{"cat"}}))(t)
	if mounts := tb.Must(os.ReadFile("/proc/self/mountinfo"))(t); strings.Contains(string(mounts), s.spec.Dir) {
		t.Errorf("the host can see the sandbox's mounts:\n%s", mounts)
	}

	tb.Check(t, s.Close())
	tb.Equal(t, "processes left", tb.Sleepers(marker), 0)
	<-s.Done()
	_, err := running.Wait()
	wantError(t, "a running process", err, sandbox.ErrLost)
	_, err = s.Run(t.Context(), sandbox.Command{Args: []string{"true"}})
	wantError(t, "a new process", err, sandbox.ErrLost)
}
