package confine

import (
	"errors"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// keptCapabilities are what package managers need. They hold only over the
// sandbox's own ids.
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

// DropCapabilities shrinks the bounding set, which is all that root has after exec.
func DropCapabilities() error {
	for c := uintptr(0); ; c++ {
		if _, kept := keptCapabilities[c]; kept {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && c > unix.CAP_AUDIT_READ {
			return nil // past the last that this kernel knows
		}
		if err != nil {
			return os.NewSyscallError("prctl PR_CAPBSET_DROP", err)
		}
	}
}
