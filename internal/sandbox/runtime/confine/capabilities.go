package confine

import (
	"maps"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// keptCapabilities are what package managers need. They apply only to the sandbox's own ids.
var keptCapabilities = map[uintptr]string{
	unix.CAP_CHOWN:            "CAP_CHOWN",
	unix.CAP_DAC_OVERRIDE:     "CAP_DAC_OVERRIDE",
	unix.CAP_FOWNER:           "CAP_FOWNER",
	unix.CAP_FSETID:           "CAP_FSETID",
	unix.CAP_KILL:             "CAP_KILL",
	unix.CAP_SETGID:           "CAP_SETGID",
	unix.CAP_SETUID:           "CAP_SETUID",
	unix.CAP_NET_BIND_SERVICE: "CAP_NET_BIND_SERVICE",
}

// Capabilities names the capabilities that a sandbox keeps.
func Capabilities() []string { return slices.Sorted(maps.Values(keptCapabilities)) }

// AllThreads reports whether [DropCapabilities] reaches every thread. In a
// binary that uses cgo it reaches only its caller's, which must then exec.
func AllThreads() bool {
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_GETPID, 0, 0, 0)
	return errno != unix.ENOTSUP
}

// DropCapabilities gives up all but the kept ones, for good.
func DropCapabilities() error {
	call := syscall.RawSyscall
	if AllThreads() {
		call = syscall.AllThreadsSyscall
	}
	var sets [2]unix.CapUserData // of 32 capabilities each
	for c := uintptr(0); ; c++ {
		if _, kept := keptCapabilities[c]; kept {
			sets[c/32].Permitted |= 1 << (c % 32)
			sets[c/32].Effective |= 1 << (c % 32)
			continue
		}
		_, _, errno := call(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, c, 0)
		if errno == unix.EINVAL && c > unix.CAP_AUDIT_READ {
			break // past the last that this kernel knows
		}
		if errno != 0 {
			return os.NewSyscallError("prctl PR_CAPBSET_DROP", errno)
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
	if errno != 0 && errno != unix.ENOTSUP { // An exec leaves only the bounding set.
		return os.NewSyscallError("capset", errno)
	}
	return nil
}
