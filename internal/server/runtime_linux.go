package server

import (
	"context"
	"fmt"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kballard/go-shellquote"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/runtime/namespaces"
	"github.com/berth/berth/internal/sandbox/runtime/oci"
	"github.com/berth/berth/internal/server/datadir"
)

// A sandboxRuntime is a runtime that can be closed, and described for "berth doctor".
type sandboxRuntime interface {
	sandbox.Runtime
	io.Closer
	fmt.Stringer
}

// newRuntime returns the runtime that the setting names.
func newRuntime(ctx context.Context, setting, guest string) (sandboxRuntime, error) {
	command, err := shellquote.Split(setting)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the runtime %q: %w", setting, err)
	case len(command) > 0 && command[0] != namespaces.Name:
		return oci.New(ctx, guest, command[0], command[1:]...)
	case len(command) != 1:
		return nil, fmt.Errorf("the runtime %q is neither %s, which takes no flags, nor an OCI runtime such as runsc", setting, namespaces.Name)
	}
	return namespaces.New(guest)
}

// installGuest copies program, or else this executable, into dir. The original may be private to its owner, or be replaced while the server runs.
func installGuest(program []byte, dir datadir.Dir) (_ string, err error) {
	defer pageOut(program)
	if len(program) == 0 {
		if program, err = os.ReadFile("/proc/self/exe"); err != nil {
			return "", err
		}
	}
	return dir.InstallGuest(program)
}

// pageOut tells the kernel that data will not be read again soon. An embedded guest would otherwise stay resident, at 10 MB.
func pageOut(data []byte) {
	size := uintptr(os.Getpagesize())
	toPage := -uintptr(unsafe.Pointer(unsafe.SliceData(data))) % size
	_ = unix.Madvise(data[min(int(toPage), len(data)):], unix.MADV_PAGEOUT) // It is only advice.
}

// openRuntime opens the runtime, and tests it by running a command. berth never starts without a working runtime.
func openRuntime(ctx context.Context, cfg Config, dir datadir.Dir, scratch string) (sandboxRuntime, error) {
	if err := build.CheckHost(); err != nil {
		return nil, err
	}
	program, err := installGuest(cfg.Guest, dir)
	if err != nil {
		return nil, err
	}
	runtime, err := newRuntime(ctx, cfg.Runtime, program)
	if err != nil {
		return nil, err
	}
	code, err := build.Probe(ctx, runtime, scratch, "true")
	if err == nil && code != 0 {
		err = fmt.Errorf("true exited with code %d in a sandbox", code)
	}
	if err != nil {
		_ = runtime.Close()
		return nil, err
	}
	return runtime, nil
}
