package confine

import (
	"encoding/binary"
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
