// Package space keeps the data directory's filesystem from filling up, and keeps the server working if it does.
//
// There are three lines of defence:
//
//   - The headroom is the last part of the free space. With less than that free, the disk is
//     "short", and each job may add only a share of what is left; see [Budget].
//   - The floor is the last part of the headroom. Below it, nothing new is created; see [Disk.Check].
//   - The reserve is allocated in advance, so that no writer can take it, however fast. It is lent
//     to the work that ends turns and frees space; see [Disk.Borrow].
package space

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrFull is the error of work for which there is no room. It is also [syscall.ENOSPC].
var ErrFull = fmt.Errorf("the disk is nearly full: %w", syscall.ENOSPC)

// A Disk is a filesystem, named by the path of a data directory on it. The zero Disk always has room.
type Disk string

// A Room is an amount of disk space, in bytes and inodes. It runs out when either does.
type Room struct{ Bytes, Files int64 }

// Exceeds reports whether either part of r is more than that of other.
func (r Room) Exceeds(other Room) bool { return r.Bytes > other.Bytes || r.Files > other.Files }

// Plus returns the sum of r and other.
func (r Room) Plus(other Room) Room { return Room{r.Bytes + other.Bytes, r.Files + other.Files} }

// Minus returns r less other.
func (r Room) Minus(other Room) Room { return Room{r.Bytes - other.Bytes, r.Files - other.Files} }

// Min returns the lesser of r and other, part by part.
func (r Room) Min(other Room) Room { return Room{min(r.Bytes, other.Bytes), min(r.Files, other.Files)} }

var (
	maxHeadroom = Room{512 << 20, 1 << 16}
	floor       = Room{8 << 20, 64}
	unlimited   = Room{1 << 60, 1 << 60}
)

// A Level is how full a disk is.
type Level struct{ Free, Headroom Room }

// Level returns how full the disk is, in one system call. A filesystem that reports no size counts as unlimited.
func (d Disk) Level() Level {
	l := Level{Free: unlimited}
	var fs unix.Statfs_t
	if d == "" || unix.Statfs(string(d), &fs) != nil {
		return l
	}
	if fs.Blocks > 0 {
		l.Free.Bytes, l.Headroom.Bytes = int64(fs.Bavail)*fs.Frsize, int64(fs.Blocks)*fs.Frsize/8
	}
	if fs.Files > 0 { // btrfs reports no inode count.
		l.Free.Files, l.Headroom.Files = int64(min(fs.Ffree, 1<<60)), int64(fs.Files/8)
	}
	l.Headroom = l.Headroom.Min(maxHeadroom)
	return l
}

// Short reports whether less than the headroom is free.
func (l Level) Short() bool { return l.Headroom.Exceeds(l.Free) }

// Share is how much one job may add to a disk that is short. It is a fraction of the free space, so successive jobs never use it all.
func (l Level) Share() Room {
	left := l.Free.Min(maxHeadroom)
	return Room{left.Bytes / 4, left.Files / 4}
}

// Check returns [ErrFull] if there is no room to begin anything new.
func (d Disk) Check() error {
	if floor.Exceeds(d.Level().Free) {
		return ErrFull
	}
	return nil
}
