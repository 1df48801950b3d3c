// Package oci runs sandboxes under an OCI runtime, such as gVisor's runsc.
//
// A sandbox starts in three steps:
//
//  1. A thread with a private mount namespace mounts the overlays, and puts
//     them in a bundle that exists only in that namespace.
//  2. The berth binary starts as [LaunchCommand], the first process of a pid
//     namespace, and turns into the runtime's "run" command.
//  3. The runtime starts the berth binary as [GuestCommand].
//
// So whatever the runtime starts, mounts or records ends with one process, and
// there is never a container to delete.
package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/runtime/child"
	"github.com/berth/berth/internal/sandbox/runtime/rootfs"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// The bundle is mounted over /dev/shm, which every host has and which, unlike the data directory, the sandbox's root user can reach.
const (
	bundleDir   = "/dev/shm"
	bundleRoot  = bundleDir + "/rootfs"
	bundleState = bundleDir + "/state"
)

// Runtime implements [sandbox.Runtime].
type Runtime struct {
	program program
	config  []byte
	roots   *rootfs.Maker
}

// New returns a runtime that runs the named program with the given global flags.
// Its sandboxes run guest, a berth binary that anyone may execute and that stays in place.
func New(ctx context.Context, guest, name string, flags ...string) (*Runtime, error) {
	if layer.HostFormat() != layer.Shifted {
		return nil, fmt.Errorf("cannot use %s: an OCI runtime needs a root server, to mount a sandbox's layers and give it ids of its own. "+
			"Run berth as root, or use the runtime namespaces", name)
	}
	program, err := findProgram(ctx, name, flags)
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(newConfig(program.quirks))
	if err != nil {
		return nil, err
	}
	roots, err := rootfs.NewMaker(guest)
	if err != nil {
		return nil, err
	}
	return &Runtime{program, config, roots}, nil
}

// String returns the program's name and version.
func (r *Runtime) String() string { return r.program.name + " " + r.program.version }

// Close releases the runtime. Its sandboxes are not affected.
func (r *Runtime) Close() error { return r.roots.Close() }

// Start implements [sandbox.Runtime]. It does not wait for the program: if that
// fails, the connection ends, and Close says why.
func (r *Runtime) Start(_ context.Context, spec sandbox.Spec) (io.ReadWriteCloser, error) {
	root, err := r.roots.Prepare(spec)
	if err != nil {
		return nil, err
	}
	return child.Start(r.program.name, func(cmd *exec.Cmd) error {
		if err := r.mountBundle(root); err != nil {
			return err
		}
		// The child has its own copy of the mounts.
		defer unix.Unmount(bundleDir, unix.MNT_DETACH) //nolint:errcheck // The thread's end does it too.
		cmd.Path, cmd.Dir = bundleRoot+sandbox.GuestPath, bundleDir
		cmd.Args = slices.Concat([]string{"berth", LaunchCommand}, r.program.command())
		// Its own network keeps runsc's control socket, which is abstract, from the host's users.
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWNS | unix.CLONE_NEWNET
		return spec.StartProcess(cmd)
	})
}

// mountBundle moves the calling thread to a mount namespace that has the bundle.
func (r *Runtime) mountBundle(root rootfs.Plan) error {
	return rootfs.InOrder(
		func() error { return r.roots.MountPrivately(root) },
		func() error {
			return rootfs.Mount("tmpfs", bundleDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=711")
		},
		func() error {
			return errors.Join(os.Mkdir(bundleRoot, 0o700), os.WriteFile(bundleDir+"/config.json", r.config, 0o600))
		},
		func() error { return rootfs.Mount(rootfs.MountPoint, bundleRoot, "", unix.MS_MOVE, "") },
	)
}
