package rootfs

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These change the credentials of the calling thread, which must be locked, for the length of one call.

// without calls f with some of the first 32 capabilities taken away.
func without(capabilities uint32, f func() error) error {
	all, err := getCapabilities()
	if err != nil {
		return err
	}
	fewer := all
	fewer[0].Effective &^= capabilities
	if err := setCapabilities(fewer); err != nil {
		return err
	}
	return errors.Join(f(), setCapabilities(all))
}

// asFileUser calls f with the filesystem uid set to uid, while keeping root's capabilities.
func asFileUser(uid int, f func() error) error {
	// setfsuid(2) drops the capabilities for files, and the signal for the parent's death.
	var signal int32
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&signal)), 0) // It cannot fail.
	all, err := getCapabilities()
	if err != nil {
		return err
	}
	if err = errors.Join(unix.Setfsuid(uid), setCapabilities(all)); err == nil {
		err = f()
	}
	return errors.Join(err, unix.Setfsuid(0), unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(signal), 0, 0, 0))
}

func getCapabilities() (sets [2]unix.CapUserData, _ error) {
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return sets, os.NewSyscallError("capget", err)
}

func setCapabilities(sets [2]unix.CapUserData) error {
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]))
}
