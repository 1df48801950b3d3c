package namespaces

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestFilter(t *testing.T) {
	vm, err := bpf.NewVM(filter())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name            string
		arch, call, arg uint32
		want            unix.Errno
	}{
		{"read", auditArch, unix.SYS_READ, 0, 0},
		{"a thread", auditArch, unix.SYS_CLONE, unix.CLONE_VM | unix.CLONE_THREAD, 0},
		{"a user namespace", auditArch, unix.SYS_CLONE, unix.CLONE_NEWUSER, unix.EPERM},
		{"clone3", auditArch, unix.SYS_CLONE3, 0, unix.ENOSYS},
		{"a TCP socket", auditArch, unix.SYS_SOCKET, unix.AF_INET, 0},
		{"a vsock", auditArch, unix.SYS_SOCKET, unix.AF_VSOCK, unix.EAFNOSUPPORT},
		{"io_uring", auditArch, unix.SYS_IO_URING_SETUP, 0, unix.EPERM},
		{"a newer call", auditArch, unix.SYS_OPEN_TREE_ATTR, 0, unix.ENOSYS},
		{"the x32 ABI", auditArch, 0x4000_0000 | unix.SYS_READ, 0, unix.ENOSYS},
		{"another architecture", unix.AUDIT_ARCH_I386, unix.SYS_READ, 0, unix.ENOSYS},
	} {
		data := make([]byte, 64) // This VM loads big-endian words.
		binary.BigEndian.PutUint32(data[loadCall.Off:], c.call)
		binary.BigEndian.PutUint32(data[loadArch.Off:], c.arch)
		binary.BigEndian.PutUint32(data[loadArg0.Off:], c.arg)
		want := unix.SECCOMP_RET_ALLOW
		if c.want != 0 {
			want = unix.SECCOMP_RET_ERRNO | int(c.want)
		}
		if got, err := vm.Run(data); err != nil || got != want {
			t.Errorf("%s: got %#x, %v; want %#x", c.name, got, err, want)
		}
	}
}

func TestRemedy(t *testing.T) {
	const apparmor = "kernel.apparmor_restrict_unprivileged_userns"
	for _, c := range []struct {
		err      error
		settings map[string]string
		want     string
	}{
		{errors.New("mount  on /: permission denied"), map[string]string{apparmor: "1"}, "sudo sysctl -w " + apparmor + "=0"},
		{fmt.Errorf("%w: %w", errClone, unix.EPERM), map[string]string{"kernel.unprivileged_userns_clone": "0"}, "unprivileged_userns_clone=1"},
		{fmt.Errorf("%w: %w", errClone, unix.EPERM), nil, "must be privileged"},
		{errors.New("mount proc on /proc: operation not permitted"), nil, "masked"},
		{errors.New("mount overlay on /: invalid argument"), map[string]string{apparmor: "1"}, "make it a volume"},
	} {
		if got := remedy(c.err, func(name string) string { return c.settings[name] }); !strings.Contains(got, c.want) {
			t.Errorf("%v: the remedy %q lacks %q", c.err, got, c.want)
		}
	}
}
