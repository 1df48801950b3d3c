package confine

import (
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// refusedCalls fail with EPERM.
var refusedCalls = []uint32{
	// Namespaces and mounts.
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT,
	unix.SYS_MOUNT_SETATTR, unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
	// Parts of the kernel that no namespace covers.
	unix.SYS_ADD_KEY, unix.SYS_KEYCTL, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG, unix.SYS_ACCT,
	unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD, unix.SYS_SWAPON, unix.SYS_SWAPOFF,
	unix.SYS_REBOOT, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE,
	unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME, unix.SYS_VHANGUP, unix.SYS_OPEN_BY_HANDLE_AT,
	// Large attack surfaces that development tools do without.
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_MOVE_PAGES, unix.SYS_MIGRATE_PAGES,
}

// socketFamilies are the ones allowed. AF_VSOCK, for one, reaches past a
// network namespace.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

// lastReviewedCall is the newest call that the lists above have considered.
// Newer ones get ENOSYS, as on an older kernel.
const lastReviewedCall = unix.SYS_REMOVEXATTRAT

// Loads from struct seccomp_data, on a little-endian machine.
var (
	loadCall = bpf.LoadAbsolute{Off: 0, Size: 4}
	loadArch = bpf.LoadAbsolute{Off: 4, Size: 4}
	loadArg0 = bpf.LoadAbsolute{Off: 16, Size: 4} // the low half, which is all that clone and socket read
)

type program = []bpf.Instruction

// when runs body, which must return, if the loaded value passes the test.
func when(test bpf.JumpTest, value uint32, body program) program {
	return append(program{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(body))}}, body...)
}

func whenAny(values []uint32, body program) (p program) {
	for _, v := range values {
		p = append(p, when(bpf.JumpEqual, v, body)...)
	}
	return p
}

func filter() program {
	allow := program{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}}
	fail := func(errno unix.Errno) program {
		return program{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
	}
	return slices.Concat(
		program{loadArch},
		when(bpf.JumpNotEqual, auditArch, fail(unix.ENOSYS)), // Another architecture numbers its calls differently.
		program{loadCall},
		when(bpf.JumpGreaterThan, lastReviewedCall, fail(unix.ENOSYS)),
		when(bpf.JumpEqual, unix.SYS_CLONE3, fail(unix.ENOSYS)), // seccomp cannot read clone3's flags; libc falls back to clone.
		when(bpf.JumpEqual, unix.SYS_CLONE, slices.Concat(program{loadArg0}, when(bpf.JumpBitsSet, Namespaces, fail(unix.EPERM)), allow)),
		when(bpf.JumpEqual, unix.SYS_SOCKET, slices.Concat(program{loadArg0}, whenAny(socketFamilies, allow), fail(unix.EAFNOSUPPORT))),
		whenAny(slices.Concat(refusedCalls, refusedArchCalls), fail(unix.EPERM)),
		allow,
	)
}

// FilterSyscalls sets no-new-privileges and loads the seccomp filter, in every thread.
func FilterSyscalls() error {
	raw, err := bpf.Assemble(filter())
	if err != nil {
		return err
	}
	code := make([]unix.SockFilter, len(raw))
	for i, in := range raw {
		code[i] = unix.SockFilter{Code: in.Op, Jt: in.Jt, Jf: in.Jf, K: in.K}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl PR_SET_NO_NEW_PRIVS", err)
	}
	prog := &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(prog)))
	switch {
	case errno != 0:
		return os.NewSyscallError("seccomp", errno)
	case thread != 0:
		return fmt.Errorf("seccomp: thread %d cannot take the filter", thread)
	}
	return nil
}
