package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// Mount mounts the two overlays and /run at the mount point. The caller must
// be in Dir, in a mount namespace that is not the host's.
func (p Plan) Mount() error {
	if err := p.overlay(layer.Root, MountPoint); err != nil {
		return err
	}
	// The sandbox cannot change a mount point, but an image can bring a link
	// in its place, and that would be followed on the host.
	for _, dir := range []string{"/dev", "/proc", "/run", "/usr"} {
		if info, err := os.Lstat(MountPoint + dir); err != nil || !info.IsDir() {
			return fmt.Errorf("the snapshot's %s is not a directory", dir)
		}
	}
	if err := p.overlay(layer.Usr, MountPoint+"/usr"); err != nil {
		return err
	}
	return InOrder(p.protectWorkspace, p.mountRun)
}

// protectWorkspace mounts the workspace on itself, read-only, if the plan says so. It follows no link that has taken its place.
func (p Plan) protectWorkspace() error {
	if !p.ReadOnlyWorkspace {
		return nil
	}
	dir, err := unix.Open(MountPoint+sandbox.Workspace, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil
	} else if err != nil {
		return os.NewSyscallError("open "+sandbox.Workspace, err)
	}
	defer unix.Close(dir)
	tree, err := unix.OpenTree(dir, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return os.NewSyscallError("open_tree "+sandbox.Workspace, err)
	}
	defer unix.Close(tree)
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return os.NewSyscallError("mount_setattr "+sandbox.Workspace, err)
	}
	return os.NewSyscallError("move_mount "+sandbox.Workspace, unix.MoveMount(tree, "", dir, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH))
}

func (p Plan) overlay(tree, target string) error {
	var lower []string
	for _, dir := range slices.Backward(p.Layers) {
		lower = append(lower, filepath.Join(dir, tree))
	}
	if tree == layer.Usr && p.HostUsr != "" {
		lower = append(lower, p.HostUsr)
	}
	return p.mountOverlay(lower, filepath.Join(sandbox.Upper("."), tree), filepath.Join(sandbox.Work("."), tree), target)
}

func (p Plan) mountOverlay(lower []string, upper, work, target string) error {
	// Without "volatile", each unmount would flush the whole host filesystem.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,volatile,index=off,metacopy=off,", strings.Join(lower, ":"), upper, work)
	if p.Format == layer.Shifted {
		options += "redirect_dir=on"
	} else {
		options += "userxattr"
	}
	if len(options) >= os.Getpagesize() {
		return fmt.Errorf("%d layers are too many for one mount", len(lower))
	}
	mount := func() error { return Mount("overlay", target, "overlay", unix.MS_NODEV|unix.MS_NOSUID, options) }
	if p.Format != layer.Shifted {
		return mount()
	}
	// An overlay writes with the rights of the mounting user, and ext4 would let root take the blocks that it reserves.
	return asFileUser(layer.FirstID, mount)
}

func (p Plan) mountRun() error {
	run, guest := MountPoint+"/run", MountPoint+sandbox.GuestPath
	return InOrder(
		func() error { return Mount("tmpfs", run, "tmpfs", unix.MS_NODEV|unix.MS_NOSUID, "mode=755,size=64m") },
		func() error { return p.Format.Chown(run, 0, 0) },
		func() error { return p.Format.Mkdir(run+"/lock", 0o777|os.ModeSticky) },
		func() error { return p.Format.Mkdir(MountPoint+sandbox.RunDir, 0o755) },
		func() error { return p.Format.Mkdir(MountPoint+sandbox.StateDir, 0o755) },
		func() error { // An overlay only to get "volatile": fsync would cost Codex 25 ms in its first turn.
			return p.mountOverlay([]string{emptyDir}, stateDir, stateWork, MountPoint+sandbox.StateDir)
		},
		func() error { return os.WriteFile(guest, nil, 0o600) },
		func() error { return Bind(p.Guest, guest, unix.MOUNT_ATTR_RDONLY) },
		func() error { return share(p.Certificates, sandbox.CertificateDir) },
		func() error { return share(p.Programs, sandbox.ProgramDir) },
	)
}

// share makes a directory at a place in the sandbox, and mounts source there, read-only, unless that is empty.
func share(source, place string) error {
	if err := os.Mkdir(MountPoint+place, 0o755); err != nil || source == "" {
		return err
	}
	return Bind(source, MountPoint+place, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
}

// InOrder runs steps until one fails.
func InOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Mount is mount(2), with an error that names the place as the sandbox would.
func Mount(source, target, fstype string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fstype, flags, options); err != nil {
		return fmt.Errorf("mount %s on /%s: %w", source, strings.TrimLeft(strings.TrimPrefix(target, MountPoint), "/"), err)
	}
	return nil
}

// Bind mounts source on target, without setuid and with the given attributes.
func Bind(source, target string, attributes uint64) error {
	if err := Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	attr := unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID}
	return os.NewSyscallError("mount_setattr "+target, unix.MountSetattr(unix.AT_FDCWD, target, 0, &attr))
}
