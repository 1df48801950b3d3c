package namespaces

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest"
	"github.com/berth/berth/internal/sandbox/runtime/child"
	"github.com/berth/berth/internal/sandbox/runtime/confine"
	"github.com/berth/berth/internal/sandbox/runtime/redirect"
	"github.com/berth/berth/internal/sandbox/runtime/rootfs"
)

// SetupCommand is the argument that makes the berth binary call [Setup].
const SetupCommand = "__setup"

const (
	rootfsVar = "BERTH_ROOTFS" // a rootfs.Plan, if it is still to be mounted
	failureFD = 3              // receives the error text; closed unwritten on success
)

// Setup turns a process in fresh namespaces into the guest. It returns when
// that ends, or on failure.
func Setup() error {
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is only for berth's own use, inside a sandbox", SetupCommand)
	}
	// Capabilities belong to a thread, and exec keeps this one's.
	runtime.LockOSThread()
	unix.Umask(0o022)
	err := rootfs.InOrder(mountRoot, mountDev, mountProc, enterRoot, setUpNetwork, confine.DropCapabilities, confine.FilterSyscalls, leaveHost)
	if err != nil {
		_, _ = unix.Write(failureFD, []byte(err.Error()))
		return err
	}
	runtime.UnlockOSThread()
	return guest.Main()
}

func mountRoot() error {
	if err := rootfs.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	plan, ok := os.LookupEnv(rootfsVar)
	if !ok {
		// pivot_root refuses a mount that came from a more privileged namespace.
		return rootfs.Mount(rootfs.MountPoint, rootfs.MountPoint, "", unix.MS_BIND|unix.MS_REC, "")
	}
	var root rootfs.Plan
	if err := json.Unmarshal([]byte(plan), &root); err != nil {
		return err
	}
	return root.Mount()
}

func mountDev() error {
	const dev = rootfs.MountPoint + "/dev"
	if err := rootfs.Mount("tmpfs", dev, "tmpfs", unix.MS_NOSUID, confine.DevOptions); err != nil {
		return err
	}
	for _, name := range []string{"/null", "/zero", "/full", "/random", "/urandom", "/tty"} {
		if err := os.WriteFile(dev+name, nil, 0o600); err != nil {
			return err
		}
		if err := rootfs.Bind("/dev"+name, dev+name, unix.MOUNT_ATTR_RDONLY); err != nil {
			return err
		}
	}
	for name, target := range map[string]string{
		"/fd": "/proc/self/fd", "/stdin": "fd/0", "/stdout": "fd/1", "/stderr": "fd/2", "/ptmx": "pts/ptmx",
	} {
		if err := os.Symlink(target, dev+name); err != nil {
			return err
		}
	}
	return rootfs.InOrder(
		func() error { return os.Mkdir(dev+"/pts", 0o755) },
		func() error {
			return rootfs.Mount("devpts", dev+"/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, confine.PtsOptions)
		},
		func() error { return os.Mkdir(dev+"/shm", 0o755) },
		func() error {
			return rootfs.Mount("tmpfs", dev+"/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, confine.ShmOptions)
		},
	)
}

// mountProc must run before enterRoot: the kernel allows a new /proc only
// while another is in sight.
func mountProc() error {
	const proc = rootfs.MountPoint + "/proc"
	if err := rootfs.Mount("proc", proc, "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	for _, path := range confine.MaskedPaths {
		if _, err := os.Lstat(rootfs.MountPoint + path); err != nil {
			continue
		}
		if err := rootfs.Bind("/dev/null", rootfs.MountPoint+path, unix.MOUNT_ATTR_RDONLY); err != nil {
			return err
		}
	}
	return rootfs.Bind(proc+"/sys", proc+"/sys", unix.MOUNT_ATTR_RDONLY)
}

// enterRoot leaves the host's filesystem behind; see pivot_root(2), NOTES.
func enterRoot() error {
	return rootfs.InOrder(
		func() error { return os.Chdir(rootfs.MountPoint) },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(".", ".")) },
		func() error { return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH)) },
		func() error { return os.Chdir("/") },
	)
}

// setUpNetwork names the host, brings up loopback, the only interface, and leads other connections to the guest.
func setUpNetwork() error {
	if err := unix.Sethostname([]byte(sandbox.Hostname)); err != nil {
		return os.NewSyscallError("sethostname", err)
	}
	err := redirect.BringUpLoopback()
	if err == nil {
		_ = redirect.Linux() // The proxy works without nftables. "berth doctor" tells of a failure.
	}
	return err
}

// leaveHost drops this process's remaining references to the host. Re-executing costs 4 ms, so it is done only if the
// binary was not started from the sandbox's read-only mount, or if other threads still have their capabilities.
func leaveHost() error {
	if _, fromHost := os.LookupEnv(rootfsVar); fromHost || !confine.AllThreads() {
		return child.Exec(sandbox.GuestPath, []string{"berth", guest.Command}, guest.Environ)
	}
	return child.Stay()
}
