package namespaces

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/guest"
	"github.com/berth/berth/internal/sandbox"
)

// SetupCommand is the argument that makes the berth binary call [Setup].
const SetupCommand = "__setup"

const (
	holdArg   = "hold"         // only keep a user namespace alive
	rootfsVar = "BERTH_ROOTFS" // a rootfs, if it is still to be mounted
	failureFD = 3              // takes the error; closed unwritten on success
)

// Setup turns a process in fresh namespaces into the guest. It returns only
// on failure.
func Setup(args []string) error {
	if slices.Contains(args, holdArg) {
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	}
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is only for berth's own use, inside a sandbox", SetupCommand)
	}
	// Capabilities and filters belong to a thread, and exec keeps this one's.
	runtime.LockOSThread()
	unix.Umask(0o022)
	err := inOrder(closeInherited, mountRoot, mountDev, mountProc, enterRoot, setUpNetwork, dropCapabilities, filterSyscalls, execGuest)
	_, _ = unix.Write(failureFD, []byte(err.Error()))
	return err
}

// closeInherited keeps from the guest whatever the server's own parent left open.
func closeInherited() error {
	return os.NewSyscallError("close_range", unix.CloseRange(failureFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC))
}

func mountRoot() error {
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	plan, ok := os.LookupEnv(rootfsVar)
	if !ok {
		// pivot_root refuses a mount that came from a more privileged namespace.
		return mount(mountPoint, mountPoint, "", unix.MS_BIND|unix.MS_REC, "")
	}
	var root rootfs
	if err := json.Unmarshal([]byte(plan), &root); err != nil {
		return err
	}
	return root.mount()
}

func mountDev() error {
	const dev = mountPoint + "/dev"
	if err := mount("tmpfs", dev, "tmpfs", unix.MS_NOSUID, "mode=755,size=1m"); err != nil {
		return err
	}
	for _, name := range []string{"/null", "/zero", "/full", "/random", "/urandom", "/tty"} {
		if err := os.WriteFile(dev+name, nil, 0o600); err != nil {
			return err
		}
		if err := bind("/dev"+name, dev+name, unix.MOUNT_ATTR_RDONLY); err != nil {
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
	return inOrder(
		func() error { return os.Mkdir(dev+"/pts", 0o755) },
		func() error {
			return mount("devpts", dev+"/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620,max=256")
		},
		func() error { return os.Mkdir(dev+"/shm", 0o755) },
		func() error { return mount("tmpfs", dev+"/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "size=512m") },
	)
}

// mountProc must run before enterRoot: the kernel allows a new /proc only
// while another is in sight.
func mountProc() error {
	const proc = mountPoint + "/proc"
	if err := mount("proc", proc, "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	// These describe or control the host, whatever the namespace.
	for _, name := range []string{"/cmdline", "/kallsyms", "/kcore", "/keys", "/key-users", "/sysrq-trigger", "/timer_list"} {
		if _, err := os.Lstat(proc + name); err != nil {
			continue
		}
		if err := bind("/dev/null", proc+name, unix.MOUNT_ATTR_RDONLY); err != nil {
			return err
		}
	}
	return bind(proc+"/sys", proc+"/sys", unix.MOUNT_ATTR_RDONLY)
}

// enterRoot leaves the host's filesystem behind; see pivot_root(2), NOTES.
func enterRoot() error {
	return inOrder(
		func() error { return os.Chdir(mountPoint) },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(".", ".")) },
		func() error { return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH)) },
		func() error { return os.Chdir("/") },
	)
}

// setUpNetwork names the host and brings up loopback, the only interface.
func setUpNetwork() error {
	if err := unix.Sethostname([]byte("sandbox")); err != nil {
		return os.NewSyscallError("sethostname", err)
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return os.NewSyscallError("bring up loopback", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo))
}

func execGuest() error {
	// The parent-death signal, too, belongs to a thread.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl PR_SET_PDEATHSIG", err)
	}
	return os.NewSyscallError("exec the guest", unix.Exec(sandbox.GuestPath, []string{"berth", guest.Command}, []string{"GOMAXPROCS=2"}))
}
