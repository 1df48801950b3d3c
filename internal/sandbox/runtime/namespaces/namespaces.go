// Package namespaces is the default runtime: Linux namespaces, overlayfs and
// seccomp, with nothing to install.
//
// A sandbox starts in three steps:
//
//  1. The overlays are mounted. A root server does that itself, in a thread
//     with a private mount namespace, because only real root can have
//     directory redirects and an idmapped /usr. Otherwise step 2 does it.
//  2. The berth binary starts in new namespaces as [SetupCommand], enters the
//     root and gives up its privileges.
//  3. It goes on as the guest. An ordinary user's executes itself again first.
//
// No mount is ever in the host's namespace, so a killed server leaves none.
package namespaces

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest"
	"github.com/berth/berth/internal/sandbox/runtime/child"
	"github.com/berth/berth/internal/sandbox/runtime/confine"
	"github.com/berth/berth/internal/sandbox/runtime/rootfs"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// Name is what settings call this runtime.
const Name = "namespaces"

// Runtime implements [sandbox.Runtime].
type Runtime struct{ roots *rootfs.Maker }

// New returns a runtime whose sandboxes run guest, a berth binary that anyone
// may execute and that stays in place.
func New(guest string) (*Runtime, error) {
	roots, err := rootfs.NewMaker(guest)
	if err != nil {
		return nil, explain(err)
	}
	return &Runtime{roots}, nil
}

// String returns [Name].
func (*Runtime) String() string { return Name }

// Close releases the runtime. Its sandboxes are not affected.
func (r *Runtime) Close() error { return r.roots.Close() }

// Start implements [sandbox.Runtime].
func (r *Runtime) Start(ctx context.Context, spec sandbox.Spec) (io.ReadWriteCloser, error) {
	root, err := r.roots.Prepare(spec)
	if err != nil {
		return nil, err
	}
	conn, err := child.Start("guest", func(cmd *exec.Cmd) error { return r.spawn(ctx, spec, root, cmd) })
	if err != nil {
		return nil, explain(err)
	}
	return conn, nil
}

// spawn returns once the guest is executing. It changes the calling thread.
func (r *Runtime) spawn(ctx context.Context, spec sandbox.Spec, root rootfs.Plan, cmd *exec.Cmd) error {
	cmd.Args = []string{"berth", SetupCommand}
	attr := cmd.SysProcAttr
	attr.Cloneflags |= confine.Namespaces
	if root.Format == layer.Shifted {
		if err := r.roots.MountPrivately(root); err != nil {
			return err
		}
		// The child has its own copy of the mounts. It runs the binary from there, since it cannot reach the host's path.
		defer unix.Unmount(rootfs.MountPoint, unix.MNT_DETACH) //nolint:errcheck // The thread's end does it too.
		// Otherwise Go would keep the host's cgroup files open.
		cmd.Path, cmd.Env = rootfs.MountPoint+sandbox.GuestPath, append([]string{"GODEBUG=containermaxprocs=0"}, guest.Environ...)
		attr.UidMappings, attr.GidMappings = rootfs.ShiftedIDs, rootfs.ShiftedIDs
		attr.GidMappingsEnableSetgroups, attr.Credential = true, &syscall.Credential{}
	} else {
		plan, err := json.Marshal(root)
		if err != nil {
			return err
		}
		cmd.Path, cmd.Dir, cmd.Env = root.Guest, root.Dir, []string{rootfsVar + "=" + string(plan)}
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}

	failure, report, err := os.Pipe()
	if err != nil {
		return err
	}
	defer failure.Close()
	cmd.ExtraFiles = []*os.File{report}
	err = spec.StartProcess(cmd)
	_ = report.Close()
	if err != nil {
		return fmt.Errorf("%w: %w", rootfs.ErrNamespaces, err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if message, _ := io.ReadAll(failure); len(message) > 0 {
		_ = cmd.Wait()
		return errors.New(string(message))
	}
	return nil
}
