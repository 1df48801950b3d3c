package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

var (
	fileTypes = map[fs.FileMode]uint32{
		0: unix.S_IFREG, fs.ModeDir: unix.S_IFDIR, fs.ModeSymlink: unix.S_IFLNK,
		fs.ModeNamedPipe: unix.S_IFIFO, fs.ModeSocket: unix.S_IFSOCK, fs.ModeDevice: unix.S_IFCHR,
	}
	specialBits = map[fs.FileMode]uint32{fs.ModeSetuid: unix.S_ISUID, fs.ModeSetgid: unix.S_ISGID, fs.ModeSticky: unix.S_ISVTX}
)

func modeOf(raw uint32) fs.FileMode {
	mode := fs.FileMode(raw & 0o777)
	if raw&^0o777 == unix.S_IFREG {
		return mode
	}
	kind := fs.ModeDevice
	for t, bits := range fileTypes {
		if raw&unix.S_IFMT == bits {
			kind = t
		}
	}
	for flag, bits := range specialBits {
		if raw&bits != 0 {
			mode |= flag
		}
	}
	return mode | kind
}

// permissions returns the bits that chmod takes.
func permissions(mode fs.FileMode) uint32 {
	raw := uint32(mode.Perm())
	for flag, bits := range specialBits {
		if mode&flag != 0 {
			raw |= bits
		}
	}
	return raw
}

// pathAt names an entry of an open directory, for the calls that take only a path.
func pathAt(dir int, name string) string { return fmt.Sprint("/proc/self/fd/", dir, "/", name) }

// errChanged means that an entry was deleted or replaced during a pass while the sandbox ran. The next pass picks it up.
var errChanged = errors.New("it changed while it was read")

// orChanged maps ENOENT to errChanged. Use it only for calls on the layer: ENOENT from elsewhere, such as the store, must
// fail the save rather than omit a file.
func orChanged(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return errChanged
	}
	return err
}

// openAsOwner opens exactly the file or directory that st describes. A non-root server owns all that a sandbox writes, but
// may need to add read permission first; release restores the mode.
func openAsOwner(dir int, name string, st *unix.Stat_t) (_ *os.File, release func(), _ error) {
	// O_PATH opens nothing, so it is safe whatever the name has become.
	handle, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, orChanged(err)
	}
	defer unix.Close(handle)
	var now unix.Stat_t
	if err := unix.Fstat(handle, &now); err != nil {
		return nil, nil, err
	}
	if now.Ino != st.Ino || now.Mode&unix.S_IFMT != st.Mode&unix.S_IFMT {
		return nil, nil, errChanged
	}
	path, need := fmt.Sprint("/proc/self/fd/", handle), uint32(0o400)
	if now.Mode&unix.S_IFMT == unix.S_IFDIR {
		need = 0o500
	}
	lent := now.Mode&need != need && os.Geteuid() != 0
	if lent {
		if err := unix.Chmod(path, now.Mode&0o7777|need); err != nil {
			return nil, nil, err
		}
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	f := os.NewFile(uintptr(fd), name)
	return f, func() {
		if lent {
			_ = unix.Fchmod(fd, now.Mode&0o7777)
		}
		_ = f.Close()
	}, nil
}
