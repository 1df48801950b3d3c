package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// scopeTimeout is how long systemd has to make a scope.
const scopeTimeout = 5 * time.Second

// EnterScope has systemd move this process to a cgroup that is delegated to it, as "systemd-run --scope
// -p Delegate=yes" would have; see https://systemd.io/CGROUP_DELEGATION. It does nothing where that is not needed, or would
// not help. It must come before [Open]. done is for when the process is about to end, and is never nil.
func EnterScope(ctx context.Context, limits Limits) (done func(), _ error) {
	if _, err := os.Stat("/run/systemd/system"); err != nil { // as sd_booted(3) does
		return func() {}, nil //nolint:nilerr // There is no systemd to ask.
	}
	return enterScope(ctx, "/proc/self", limits)
}

func enterScope(ctx context.Context, proc string, limits Limits) (done func(), err error) {
	if !slices.ContainsFunc(limits.Controllers(), func(c Controller) bool { return wantsScope(proc, c) }) {
		return func() {}, nil
	}
	if done, err = keepSession(); err == nil {
		if err = startScope(ctx, proc); err == nil {
			return done, nil
		}
		done()
	}
	return func() {}, fmt.Errorf("ask systemd for a scope: %w", err)
}

// wantsScope reports whether this process's cgroup cannot enforce c, and the process may safely move to a new scope.
func wantsScope(proc string, c Controller) bool {
	dir, unified := ownDir(proc, c)
	// systemd delegates no controller of v1 to a user. A process that left a service would no longer be stopped with it.
	if !unified || !strings.HasSuffix(dir, ".scope") {
		return false
	}
	for _, file := range []string{"memory.max", "memory.high", "cpu.max"} {
		if text := read(dir, file); text != "" && !strings.HasPrefix(text, "max") {
			return false // The cgroup has limits, which moving would escape.
		}
	}
	return unix.Access(dir, unix.W_OK) != nil || shared(dir)
}

// keepSession leaves a placeholder process in the login session. Without one, the session could end while the server runs,
// and systemd would then stop the user's scopes.
func keepSession() (done func(), _ error) {
	cmd := exec.Command("cat") //nolint:noctx // It exits when its stdin closes, even if this process is killed.
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	return func() { _ = errors.Join(input.Close(), cmd.Wait()) }, err
}

// startScope calls StartTransientUnit of org.freedesktop.systemd1(5). busctl comes with systemd, and spares every sandbox the start-up of a library.
func startScope(ctx context.Context, proc string) error {
	ctx, cancel := context.WithTimeout(ctx, scopeTimeout)
	defer cancel()
	unit, manager := "berth-"+strings.ToLower(rand.Text()[:10])+".scope", "--user"
	if os.Geteuid() == 0 {
		manager = "--system"
	}
	cmd := exec.CommandContext(ctx, "busctl", manager, "--allow-interactive-authorization=no", "call",
		"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "StartTransientUnit",
		"ssa(sv)a(sa(sv))", unit, "fail", "4",
		"PIDs", "au", "1", strconv.Itoa(os.Getpid()),
		"Delegate", "b", "true",
		"TasksMax", "t", fmt.Sprint(uint64(math.MaxUint64)), // no limit: the default may be only enough for two sandboxes
		"CollectMode", "s", "inactive-or-failed",
		"0")
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(out)))
	}
	for { // The call only queues a job.
		if dir, _ := ownDir(proc, "none"); filepath.Base(dir) == unit {
			return nil
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", unit, context.Cause(ctx))
		}
	}
}
