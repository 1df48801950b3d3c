package namespaces

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/berth/berth/internal/sandbox/runtime/rootfs"
)

// explain adds to a failure to start the likely cause and its remedy.
func explain(err error) error {
	return fmt.Errorf("cannot isolate a sandbox: %w%s", err, remedy(err, readSysctl))
}

func readSysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

// blockers are the settings by which a host forbids user namespaces.
var blockers = []struct{ name, blocking, allowing, more string }{
	{"user.max_user_namespaces", "0", "15000", ""},
	{"kernel.unprivileged_userns_clone", "0", "1", ""},
	// This one lets the namespace be made, then denies the first mount.
	{"kernel.apparmor_restrict_unprivileged_userns", "1", "0", " AppArmor does this by default from Ubuntu 24.04; docs/sandbox.md has a narrower remedy."},
}

func remedy(err error, sysctl func(name string) string) string {
	text := err.Error()
	denied := strings.Contains(text, "not permitted") || strings.Contains(text, "permission denied")
	if denied || errors.Is(err, rootfs.ErrNamespaces) {
		for _, b := range blockers {
			if sysctl(b.name) == b.blocking {
				return fmt.Sprintf("\nThe setting %s is %s, which forbids user namespaces. Run: sudo sysctl -w %[1]s=%[3]s.%[4]s",
					b.name, b.blocking, b.allowing, b.more)
			}
		}
	}
	switch {
	case errors.Is(err, rootfs.ErrNamespaces):
		return "\nberth needs user namespaces. Check the settings user.max_user_namespaces, kernel.unprivileged_userns_clone and " +
			"kernel.apparmor_restrict_unprivileged_userns, and that the data directory is not mounted noexec. For a container, see docs/deploy.md."
	case strings.Contains(text, "mount proc"):
		return "\nParts of /proc are masked, as in an unprivileged container. Run the container privileged, or with an unmasked /proc."
	case strings.Contains(text, "mount overlay on /usr") && strings.Contains(text, "invalid argument"):
		return "\nAn ordinary user cannot use a /usr that has other filesystems mounted below it. Run berth as root."
	case strings.Contains(text, "mount overlay"):
		return "\nberth needs Linux 5.19 or later with overlayfs, and a data directory on a local filesystem such as ext4 or XFS. " +
			"In a container, make it a volume."
	}
	return ""
}
