package rootfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// mountHostUsr mounts at usrView a view of the host's /usr that a sandbox's root owns, and so can
// change through an overlay, but in which it can read only what every user of the host can.
// It changes the calling thread's capabilities meanwhile, so that must be locked.
func mountHostUsr(source string, idmap *os.File) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(source, &fs); err != nil || fs.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return errors.Join(err, errors.ErrUnsupported) // Overlays stack only two deep.
	}
	if err := mountIdmapped(source, usrView, idmap); err != nil {
		return err
	}
	// An overlay opens its layers with the rights of the mounting user. The host's root owns nothing
	// in the idmapped view, so without these capabilities it has only the rights of others.
	return without(1<<unix.CAP_DAC_OVERRIDE|1<<unix.CAP_DAC_READ_SEARCH, func() error {
		return Mount("overlay", usrView, "overlay", unix.MS_RDONLY, "lowerdir="+usrView+":"+emptyDir)
	})
}
