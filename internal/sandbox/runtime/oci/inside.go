package oci

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest"
	"github.com/berth/berth/internal/sandbox/runtime/child"
	"github.com/berth/berth/internal/sandbox/runtime/confine"
	"github.com/berth/berth/internal/sandbox/runtime/redirect"
	"github.com/berth/berth/internal/sandbox/runtime/rootfs"
)

// The arguments that make the berth binary call [Launch] and [Guest].
const (
	LaunchCommand = "__oci-launch"
	GuestCommand  = "__oci-guest"
)

// environ is the runtime's whole environment. The server's own contains secrets.
var environ = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}

// Launch turns a process in fresh namespaces into the runtime. It returns only
// on failure.
func Launch(command []string) error {
	if os.Getpid() != 1 || len(command) == 0 {
		return fmt.Errorf("%s is only for berth's own use, inside a sandbox", LaunchCommand)
	}
	unix.Umask(0o022)
	return rootfs.InOrder(
		// The runtime looks its children up by their ids in this pid namespace.
		func() error {
			return rootfs.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
		},
		hideCgroups,
		func() error { return child.Exec(command[0], command, environ) },
	)
}

// hideCgroups keeps any runtime from making a cgroup, which would outlive it,
// and from leaving the one that it was started in. It also spares crun a host
// that mixes cgroup versions, which it does not support.
func hideCgroups() error {
	err := rootfs.Mount("tmpfs", "/sys/fs/cgroup", "tmpfs", unix.MS_RDONLY, "")
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// Arguments of [GuestCommand].
const (
	onGVisor = "gvisor"
	confined = "confined" // It has executed itself again, with only the kept capabilities.
)

// setUpCapabilities are those that the guest has until it has set up the network.
var setUpCapabilities = []string{"CAP_NET_ADMIN", "CAP_NET_RAW", "CAP_SETPCAP"}

// Guest is the guest, under berth's seccomp filter. Loaded here, the filter is
// the same under every runtime; runsc ignores one in the config by default.
func Guest(args []string) error {
	if !slices.Contains(args, confined) {
		setUp := redirect.Linux
		if slices.Contains(args, onGVisor) {
			setUp = redirect.GVisor
		}
		_ = setUp() // The proxy works without it. "berth doctor" tells of a failure.
		runtime.LockOSThread()
		if err := confine.DropCapabilities(); err != nil {
			return err
		}
		if !confine.AllThreads() {
			return os.NewSyscallError("exec", unix.Exec(sandbox.GuestPath, []string{"berth", GuestCommand, confined}, os.Environ()))
		}
		runtime.UnlockOSThread()
	}
	return rootfs.InOrder(confine.FilterSyscalls, keepRunning, mendOldGVisor, guest.Main)
}

// keepRunning has the kernel send this process SIGCONT every second. gVisor
// lets a sandbox stop its first process, and the host would wait for ever.
func keepRunning() error {
	event := struct { // struct sigevent, for SIGEV_SIGNAL
		_      uint64
		signal int32
		_      [52]byte
	}{signal: int32(unix.SIGCONT)}
	var timer int32
	if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer))); errno != 0 {
		return os.NewSyscallError("timer_create", errno)
	}
	period := unix.ItimerSpec{Value: unix.Timespec{Sec: 1}, Interval: unix.Timespec{Sec: 1}}
	if _, _, errno := unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&period)), 0, 0, 0); errno != 0 {
		return os.NewSyscallError("timer_settime", errno)
	}
	return nil
}
