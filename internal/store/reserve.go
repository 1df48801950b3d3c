package store

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const reserveSize = 8 << 20

// A reserve is a file that holds some of the disk back, so that when the rest
// is full a turn can still be ended, and a chat deleted. "" is no reserve.
type reserve string

// spend frees the reserve, and reports whether there was one.
func (r reserve) spend() bool { return r != "" && os.Remove(string(r)) == nil }

// refill makes the reserve again, once there is plenty of room.
func (r reserve) refill() {
	if r == "" || unix.Access(string(r), unix.F_OK) == nil || !hasRoom(string(r), 4*reserveSize) {
		return
	}
	if f, err := os.OpenFile(string(r), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_ = unix.Fallocate(int(f.Fd()), 0, 0, reserveSize)
		_ = f.Close()
	}
}

// hasRoom reports whether the filesystem of a file has size bytes free, as far as that can be told.
func hasRoom(path string, size int) bool {
	var fs unix.Statfs_t
	return unix.Statfs(filepath.Dir(path), &fs) != nil || fs.Bavail*uint64(fs.Bsize) >= uint64(size)
}
