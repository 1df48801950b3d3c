// Package space keeps the data directory's filesystem from filling up, and the
// server at work when it has.
//
// There are three lines of defence:
//
//   - The last of the free room is the headroom. Once the disk is that short,
//     each piece of work may add only its share of what is left; see [Budget].
//   - The last of the headroom is the floor, below which nothing new is begun; see [Disk.Check].
//   - The reserve is taken in advance, so that no writer can get it, however
//     fast. It is lent to the work that ends turns and frees room; see [Disk.Borrow].
package space

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrFull is the error of work for which there is no room. It is also [syscall.ENOSPC].
var ErrFull = fmt.Errorf("the disk is nearly full: %w", syscall.ENOSPC)

// A Disk is the filesystem of a data directory, by the path of that. The zero Disk always has room.
type Disk string

// A Room is an amount of a filesystem, which runs out when either part does.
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
	endless     = Room{1 << 60, 1 << 60}
)

// A Level is how full a disk is.
type Level struct{ Free, Headroom Room }

// Level costs one system call. A filesystem that does not say has no end of room.
func (d Disk) Level() Level {
	l := Level{Free: endless}
	var fs unix.Statfs_t
	if d == "" || unix.Statfs(string(d), &fs) != nil {
		return l
	}
	if fs.Blocks > 0 {
		l.Free.Bytes, l.Headroom.Bytes = int64(fs.Bavail)*fs.Frsize, int64(fs.Blocks)*fs.Frsize/8
	}
	if fs.Files > 0 { // btrfs counts none
		l.Free.Files, l.Headroom.Files = int64(min(fs.Ffree, 1<<60)), int64(fs.Files/8)
	}
	l.Headroom = l.Headroom.Min(maxHeadroom)
	return l
}

// Short reports whether less than the headroom is free.
func (l Level) Short() bool { return l.Headroom.Exceeds(l.Free) }

// Share is what one piece of work may add to a disk that is short. So however many follow each other, some is left.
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
