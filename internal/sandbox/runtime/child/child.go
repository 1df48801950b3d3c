// Package child owns a sandbox's root process. That process is the init of a pid namespace, so when it exits the kernel
// kills the rest. It is itself killed when the server dies.
package child

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/base/tail"
)

// Start calls spawn to fill in and start a command, and returns the process's stdio. spawn runs on a dedicated thread that
// ends with the process, and may change that thread's state. If spawn fails, it must leave no process.
//
// Close kills the process and waits. It returns any standard error output as an error, prefixed with name.
func Start(name string, spawn func(*exec.Cmd) error) (io.ReadWriteCloser, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	c := &child{Conn: ours, name: name, stderr: tail.New(4 << 10), exited: make(chan struct{})}
	c.cmd = &exec.Cmd{
		Env: []string{}, Stdin: theirs, Stdout: theirs, Stderr: c.stderr,
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWPID,
			Setsid:     true, // away from the server's terminal and its Ctrl-C
			Pdeathsig:  syscall.SIGKILL,
		},
	}
	started := make(chan error, 1)
	go onOwnThread(func() {
		defer close(c.exited)
		// This thread must outlive the process, which is killed when it ends.
		err := spawn(c.cmd)
		_ = theirs.Close()
		started <- err
		if err == nil {
			c.exit = c.cmd.Wait()
		}
	})
	if err := <-started; err != nil {
		_ = ours.Close()
		<-c.exited
		return nil, err
	}
	return c, nil
}

// Exec replaces the root process with another program, which still dies with the server and inherits no descriptors beyond stdio.
func Exec(path string, args, env []string) error {
	runtime.LockOSThread() // The parent-death signal belongs to a thread.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl PR_SET_PDEATHSIG", err)
	}
	if err := unix.CloseRange(3, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	return os.NewSyscallError("exec "+path, unix.Exec(path, args, env))
}

// Stay is [Exec] without the exec: it sets the parent-death signal, and closes inherited descriptors other than stdio. It needs /proc.
func Stay() error {
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0); errno != 0 {
		return os.NewSyscallError("prctl PR_SET_PDEATHSIG", errno)
	}
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		// Go opens all of its own with this flag, and no inherited one has it.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > 2 && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}

type child struct {
	net.Conn
	name   string
	cmd    *exec.Cmd
	stderr *tail.Buffer
	exited chan struct{}
	exit   error // set before exited is closed
}

func (c *child) Close() error {
	_ = c.cmd.Process.Kill()
	<-c.exited
	_ = c.Conn.Close()
	switch text := c.stderr.Take(); {
	case text == "":
		return nil
	case c.exit == nil:
		return fmt.Errorf("%s: %s", c.name, text)
	default:
		return fmt.Errorf("%s: %w: %s", c.name, c.exit, text)
	}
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
	// The main thread never exits, so keep it locked until f is on another thread.
	defer runtime.UnlockOSThread()
	placed := make(chan struct{})
	go onOwnThread(func() {
		close(placed)
		f()
	})
	<-placed
}
