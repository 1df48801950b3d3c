package namespaces

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox/runtime/rootfs"
)

func TestRemedy(t *testing.T) {
	const apparmor = "kernel.apparmor_restrict_unprivileged_userns"
	for _, c := range []struct {
		err      error
		settings map[string]string
		want     string
	}{
		{errors.New("mount  on /: permission denied"), map[string]string{apparmor: "1"}, "sudo sysctl -w " + apparmor + "=0"},
		{fmt.Errorf("%w: %w", rootfs.ErrNamespaces, unix.EPERM), map[string]string{"kernel.unprivileged_userns_clone": "0"}, "unprivileged_userns_clone=1"},
		{fmt.Errorf("%w: %w", rootfs.ErrNamespaces, unix.EPERM), nil, "For a container"},
		{errors.New("mount proc on /proc: operation not permitted"), nil, "masked"},
		{errors.New("mount overlay on /: invalid argument"), map[string]string{apparmor: "1"}, "make it a volume"},
	} {
		if got := remedy(c.err, func(name string) string { return c.settings[name] }); !strings.Contains(got, c.want) {
			t.Errorf("%v: the remedy %q lacks %q", c.err, got, c.want)
		}
	}
}
