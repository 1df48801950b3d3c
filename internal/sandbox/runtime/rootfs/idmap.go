package rootfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/storage/fs/layer"
)

// ShiftedIDs maps a sandbox's users, and its groups, under a root server.
var ShiftedIDs = []syscall.SysProcIDMap{{HostID: layer.FirstID, Size: layer.IDCount}}

// HoldCommand is the argument that makes the berth binary call [Hold].
const HoldCommand = "__hold"

// Hold keeps its process, and so its namespaces, alive until its input ends.
func Hold() error {
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// newUserNamespace returns a namespace for idmapped mounts. Only a process can
// make one, so it starts a process that does nothing.
func newUserNamespace(berth string) (*os.File, error) {
	cmd := &exec.Cmd{Path: berth, Args: []string{"berth", HoldCommand}, Env: []string{}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, Setsid: true, UidMappings: ShiftedIDs, GidMappings: ShiftedIDs}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNamespaces, err)
	}
	ns, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", cmd.Process.Pid))
	_ = stdin.Close()
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return ns, err
}

// mountIdmapped makes target a read-only view of source in which the sandbox's
// root owns root's files.
func mountIdmapped(source, target string, idmap *os.File) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Userns_fd: uint64(idmap.Fd())}
	return InOrder(
		func() error { return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &attr) },
		func() error { return os.Mkdir(target, 0o700) },
		func() error { return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH) },
	)
}

// mountHostUsr mounts at usrView a view of the host's /usr that a sandbox's root owns, and so can
// change through an overlay, but in which it can read only what every user of the host can.
// It changes the calling thread's capabilities meanwhile, so that must be locked.
func mountHostUsr(source string, idmap *os.File) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(source, &fs); err != nil || fs.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return errors.Join(err, errors.ErrUnsupported) // Overlays stack only two deep.
	}
	if err := mountIdmapped(source, usrView, idmap); err != nil {
		return err
	}
	// An overlay opens its layers with the rights of the mounting user. The host's root owns nothing
	// in the idmapped view, so without these capabilities it has only the rights of others.
	return without(1<<unix.CAP_DAC_OVERRIDE|1<<unix.CAP_DAC_READ_SEARCH, func() error {
		return Mount("overlay", usrView, "overlay", unix.MS_RDONLY, "lowerdir="+usrView+":"+emptyDir)
	})
}
