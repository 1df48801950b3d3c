package namespaces

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/sandbox"
)

// Names in a sandbox's directory.
const (
	mountPoint = "mnt"
	stateDir   = "state"
	stateWork  = "work/state"
	emptyDir   = "work/empty"
)

// rootfs is the plan of a sandbox's filesystem. Its methods run in Dir.
type rootfs struct {
	Dir     string
	Layers  []string // relative to Dir, lowest first
	HostUsr bool
	Guest   string
	Format  layer.Format
}

// mountPrivately moves the calling thread to Dir in a mount namespace of its
// own, and mounts the filesystem there.
func (r rootfs) mountPrivately(idmap *os.File) error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_FS); err != nil {
		return fmt.Errorf("%w: unshare: %w", errClone, err)
	}
	if err := mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	if err := os.Chdir(r.Dir); err != nil {
		return err
	}
	if r.HostUsr {
		// Some filesystems cannot be idmapped. Then /usr belongs to nobody, as
		// it does for an ordinary user.
		_ = idmapUsr(idmap)
	}
	return r.mount()
}

// idmapUsr covers /usr with a view in which the sandbox's root owns root's files.
func idmapUsr(idmap *os.File) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, "/usr", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Userns_fd: uint64(idmap.Fd())}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &attr); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, "/usr", unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// mount mounts the two overlays and /run at the mount point.
func (r rootfs) mount() error {
	if err := r.overlay(layer.Root, mountPoint); err != nil {
		return err
	}
	// The sandbox cannot change a mount point, but an image can bring a link
	// in its place, and that would be followed on the host.
	for _, dir := range []string{"/dev", "/proc", "/run", "/usr"} {
		if info, err := os.Lstat(mountPoint + dir); err != nil || !info.IsDir() {
			return fmt.Errorf("the snapshot's %s is not a directory", dir)
		}
	}
	if err := r.overlay(layer.Usr, mountPoint+"/usr"); err != nil {
		return err
	}
	return r.mountRun()
}

func (r rootfs) overlay(tree, target string) error {
	var lower []string
	for _, dir := range slices.Backward(r.Layers) {
		lower = append(lower, filepath.Join(dir, tree))
	}
	if tree == layer.Usr && r.HostUsr {
		lower = append(lower, "/usr")
	}
	return r.mountOverlay(lower, filepath.Join(sandbox.Upper("."), tree), filepath.Join(sandbox.Work("."), tree), target)
}

func (r rootfs) mountOverlay(lower []string, upper, work, target string) error {
	// Without "volatile", each unmount would flush the whole host filesystem.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,volatile,index=off,metacopy=off,", strings.Join(lower, ":"), upper, work)
	if r.Format == layer.Shifted {
		options += "redirect_dir=on"
	} else {
		options += "userxattr"
	}
	if len(options) >= os.Getpagesize() {
		return fmt.Errorf("%d layers are too many for one mount", len(lower))
	}
	return mount("overlay", target, "overlay", unix.MS_NODEV|unix.MS_NOSUID, options)
}

func (r rootfs) mountRun() error {
	run, guest := mountPoint+"/run", mountPoint+sandbox.GuestPath
	return inOrder(
		func() error { return mount("tmpfs", run, "tmpfs", unix.MS_NODEV|unix.MS_NOSUID, "mode=755,size=64m") },
		func() error { return r.Format.Chown(run, 0, 0) },
		func() error { return r.Format.Mkdir(run+"/lock", 0o777|os.ModeSticky) },
		func() error { return r.Format.Mkdir(mountPoint+sandbox.RunDir, 0o755) },
		func() error { return r.Format.Mkdir(mountPoint+sandbox.StateDir, 0o755) },
		func() error { // An overlay only to be volatile: Codex would wait for the disk 25 ms in its first turn.
			return r.mountOverlay([]string{emptyDir}, stateDir, stateWork, mountPoint+sandbox.StateDir)
		},
		func() error { return os.WriteFile(guest, nil, 0o600) },
		func() error { return bind(r.Guest, guest, unix.MOUNT_ATTR_RDONLY) },
	)
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func mount(source, target, fstype string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fstype, flags, options); err != nil {
		return fmt.Errorf("mount %s on /%s: %w", source, strings.TrimLeft(strings.TrimPrefix(target, mountPoint), "/"), err)
	}
	return nil
}

// bind mounts source on target, without setuid and with the given attributes.
func bind(source, target string, attributes uint64) error {
	if err := mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	attr := unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID}
	return os.NewSyscallError("mount_setattr "+target, unix.MountSetattr(unix.AT_FDCWD, target, 0, &attr))
}
