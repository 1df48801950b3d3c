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
//  3. It executes itself again, as the guest.
//
// No mount is ever in the host's namespace, so a killed server leaves none.
package namespaces

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/tail"
)

const cloneFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// Runtime implements [sandbox.Runtime].
type Runtime struct {
	guest  string
	format layer.Format
	idmap  *os.File // a user namespace with the sandboxes' ids, in the Shifted format
}

// New returns a runtime whose sandboxes run guest, a berth binary that anyone
// may execute and that stays in place.
func New(guest string) (*Runtime, error) {
	r := &Runtime{guest: guest, format: layer.HostFormat()}
	if r.format == layer.Shifted {
		var err error
		if r.idmap, err = r.newUserNamespace(); err != nil {
			return nil, explain(err)
		}
	}
	return r, nil
}

// Close releases the runtime. Its sandboxes are not affected.
func (r *Runtime) Close() error {
	if r.idmap == nil {
		return nil
	}
	return r.idmap.Close()
}

// Start implements [sandbox.Runtime].
func (r *Runtime) Start(ctx context.Context, spec sandbox.Spec) (io.ReadWriteCloser, error) {
	root, err := r.prepare(spec)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	in := &instance{Conn: ours, stderr: tail.New(4 << 10), exited: make(chan struct{})}
	started := make(chan error, 1)
	go onOwnThread(func() {
		defer close(in.exited)
		// This thread must outlive the guest, which is killed when it ends.
		cmd, err := r.spawn(ctx, spec, root, theirs, in.stderr)
		_ = theirs.Close()
		if err == nil {
			in.process = cmd.Process
		}
		started <- err
		if err == nil {
			in.exit = cmd.Wait()
		}
	})
	if err := <-started; err != nil {
		_ = ours.Close()
		<-in.exited
		return nil, explain(err)
	}
	return in, nil
}

// spawn returns once the guest is executing. It changes the calling thread.
func (r *Runtime) spawn(ctx context.Context, spec sandbox.Spec, root rootfs, stdio *os.File, stderr io.Writer) (*exec.Cmd, error) {
	cmd := &exec.Cmd{
		Args:  []string{"berth", SetupCommand},
		Stdin: stdio, Stdout: stdio, Stderr: stderr,
		SysProcAttr: r.attributes(cloneFlags),
	}
	if r.format == layer.Shifted {
		if err := root.mountPrivately(r.idmap); err != nil {
			return nil, err
		}
		// The child has its own copy of the mounts, and cannot reach the host's path.
		defer unix.Unmount(mountPoint, unix.MNT_DETACH) //nolint:errcheck // The thread's end does it too.
		cmd.Path, cmd.Env = mountPoint+sandbox.GuestPath, []string{}
	} else {
		plan, err := json.Marshal(root)
		if err != nil {
			return nil, err
		}
		cmd.Path, cmd.Dir, cmd.Env = r.guest, root.Dir, []string{rootfsVar + "=" + string(plan)}
	}

	failure, report, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer failure.Close()
	cmd.ExtraFiles = []*os.File{report}
	err = spec.StartProcess(cmd)
	_ = report.Close()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errClone, err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if message, _ := io.ReadAll(failure); len(message) > 0 {
		_ = cmd.Wait()
		return nil, errors.New(string(message))
	}
	return cmd, nil
}

func (r *Runtime) attributes(flags uintptr) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags:  flags,
		Setsid:      true, // away from the server's terminal and its Ctrl-C
		Pdeathsig:   syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if r.format == layer.Shifted {
		ids := []syscall.SysProcIDMap{{HostID: layer.FirstID, Size: layer.IDCount}}
		attr.UidMappings, attr.GidMappings = ids, ids
		attr.GidMappingsEnableSetgroups = true
		attr.Credential = &syscall.Credential{}
	}
	return attr
}

// newUserNamespace returns a namespace for idmapped mounts. Only a process can
// make one, so it starts a process that does nothing.
func (r *Runtime) newUserNamespace() (*os.File, error) {
	cmd := &exec.Cmd{Path: r.guest, Args: []string{"berth", SetupCommand, holdArg}, Env: []string{}}
	cmd.SysProcAttr = r.attributes(unix.CLONE_NEWUSER)
	cmd.SysProcAttr.Credential, cmd.SysProcAttr.Pdeathsig = nil, 0
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w: %w", errClone, err)
	}
	ns, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", cmd.Process.Pid))
	_ = stdin.Close()
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return ns, err
}

// prepare makes the sandbox's directories.
func (r *Runtime) prepare(spec sandbox.Spec) (rootfs, error) {
	root := rootfs{Dir: spec.Dir, Guest: r.guest, HostUsr: spec.HostUsr, Format: r.format}
	for _, dir := range spec.Layers {
		// Relative names fit more layers in the mount's options, need no
		// escaping, and do not show the sandbox where the data directory is.
		rel, err := filepath.Rel(spec.Dir, dir)
		if err != nil {
			return root, err
		}
		root.Layers = append(root.Layers, rel)
	}
	in := func(name string) string { return filepath.Join(spec.Dir, name) }
	return root, errors.Join(
		os.MkdirAll(spec.Dir, 0o700),
		os.Chmod(spec.Dir, 0o711), // The set-up process works from here.
		r.format.Create(sandbox.Upper(spec.Dir)),
		layer.Remove(sandbox.Work(spec.Dir)), // A volatile mount's cannot be used twice.
		r.format.Create(sandbox.Work(spec.Dir)),
		r.format.Mkdir(in(mountPoint), 0o755),
		r.format.Mkdir(in(stateDir), 0o755),
		r.format.Mkdir(in(stateWork), 0o755),
		r.format.Mkdir(in(emptyDir), 0o755),
	)
}

// An instance is the host's end of a running sandbox.
type instance struct {
	net.Conn
	process *os.Process
	stderr  *tail.Buffer
	exited  chan struct{}
	exit    error // set before exited is closed
}

// Close kills the guest, and with it the kernel ends the pid namespace.
func (in *instance) Close() error {
	_ = in.process.Kill()
	<-in.exited
	_ = in.Conn.Close()
	if text := in.stderr.Take(); text != "" {
		return fmt.Errorf("guest: %w: %s", in.exit, text)
	}
	return nil
}

func socketPair() (net.Conn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "host"), os.NewFile(uintptr(fds[1]), "guest")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn, theirs, nil
}

// onOwnThread runs f on a thread that ends with it, so f may change the
// thread's namespaces.
func onOwnThread(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		f()
		return
	}
	// The main thread never ends. Hold it until f has another.
	defer runtime.UnlockOSThread()
	placed := make(chan struct{})
	go onOwnThread(func() {
		close(placed)
		f()
	})
	<-placed
}
