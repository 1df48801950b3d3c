// Package confine says what a sandbox may do and see, under every runtime.
package confine

import "golang.org/x/sys/unix"

// Namespaces are those that a sandbox has for itself, and cannot make more of.
const Namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// Mount options of /dev, /dev/pts and /dev/shm.
const (
	DevOptions = "mode=755,size=1m"
	PtsOptions = "newinstance,ptmxmode=666,mode=620,max=256"
	ShmOptions = "mode=1777,size=512m"
)

// MaskedPaths describe or control the host, whatever the namespace.
var MaskedPaths = []string{
	"/proc/cmdline", "/proc/kallsyms", "/proc/kcore", "/proc/keys", "/proc/key-users", "/proc/sysrq-trigger", "/proc/timer_list",
}
