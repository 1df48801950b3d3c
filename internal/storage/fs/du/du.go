// Package du measures the disk use of untrusted processes, and deletes files to reduce it.
package du

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/base/ps"
	"github.com/berth/berth/internal/storage/fs/space"
)

// fileCost is the minimum size counted for a file, so that a limit on bytes also limits inodes.
const fileCost = 4096

// maxDepth bounds the open descriptors of a walk. It is twice the depth that a checkpoint accepts.
const maxDepth = 4096

// ErrTooDeep is the error of a tree that cannot be measured.
var ErrTooDeep = errors.New("directories are nested too deeply")

// A Tally sums the sizes of files. Hard links count once.
type Tally struct {
	space.Room
	// Recent is the part of the total that is in files changed after Since.
	Recent space.Room
	Since  time.Time

	seen map[[2]uint64]bool // by device and inode
}

func (t *Tally) add(st *unix.Stat_t) {
	if st.Nlink != 1 && st.Mode&unix.S_IFMT != unix.S_IFDIR {
		id := [2]uint64{st.Dev, st.Ino}
		if t.seen[id] {
			return
		}
		if t.seen == nil {
			t.seen = make(map[[2]uint64]bool)
		}
		t.seen[id] = true
	}
	size := space.Room{Bytes: max(st.Blocks*512, fileCost), Files: 1}
	if t.Room = t.Plus(size); time.Unix(st.Ctim.Unix()).After(t.Since) {
		t.Recent = t.Recent.Plus(size)
	}
}

// AddTree counts path and what is below it. It follows no link, opens only
// directories, and passes over what vanishes meanwhile.
func (t *Tally) AddTree(path string) error { return t.addEntry(unix.AT_FDCWD, path, 0) }

func (t *Tally) addEntry(parent int, name string, depth int) error {
	var st unix.Stat_t
	if err := unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return unlessChanged(err)
	}
	if t.add(&st); st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	if depth == maxDepth {
		return ErrTooDeep
	}
	fd, restore, err := openDir(parent, name, st.Mode, 0o500)
	if err != nil {
		return unlessChanged(err)
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	defer restore()
	for {
		names, err := dir.Readdirnames(256)
		for _, name := range names {
			if err := t.addEntry(fd, name, depth+1); err != nil {
				return err
			}
		}
		if err != nil {
			return unlessChanged(err)
		}
	}
}

// unlessChanged ignores EOF, and the errors caused by a tree changing during a walk.
func unlessChanged(err error) error {
	for _, expected := range []error{io.EOF, fs.ErrNotExist, fs.ErrPermission, unix.ENOTDIR, unix.ELOOP} {
		if errors.Is(err, expected) {
			return nil
		}
	}
	return err
}

// openDir opens a directory. If its mode would hide its files from a non-root owner, the wanted bits are added until restore is called.
func openDir(parent int, name string, mode, wanted uint32) (fd int, restore func(), err error) {
	const flags = unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if mode&wanted == wanted || os.Geteuid() == 0 {
		fd, err = unix.Openat(parent, name, flags, 0)
		return fd, func() {}, err
	}
	handle, err := unix.Openat(parent, name, flags|unix.O_PATH, 0)
	if err != nil {
		return 0, nil, err
	}
	defer unix.Close(handle)
	if err = unix.Chmod(fmt.Sprint("/proc/self/fd/", handle), mode&0o7777|wanted); err == nil {
		fd, err = unix.Openat(handle, ".", flags, 0)
	}
	return fd, func() {
		var now unix.Stat_t
		if unix.Fstat(fd, &now) == nil && now.Mode == mode|wanted {
			_ = unix.Fchmod(fd, mode&0o7777)
		}
	}, err
}

// Used returns the used bytes of path's filesystem, in one system call. Anything that adds to a [Tally] adds at least as much to this.
func Used(path string) (int64, error) {
	var st unix.Statfs_t
	err := unix.Statfs(path, &st)
	return int64(st.Blocks-st.Bfree)*st.Bsize + int64(st.Files-st.Ffree)*fileCost, os.NewSyscallError("statfs", err)
}

// AddDeleted counts the deleted files that a process or its descendants keep open. When run as root, it also counts those that they keep mapped.
func (t *Tally) AddDeleted(pid int) {
	for _, pid := range ps.Family(pid) {
		dir := fmt.Sprint("/proc/", pid)
		open, _ := os.ReadDir(dir + "/fd") // It may have ended.
		for _, fd := range open {
			t.addIfDeleted(dir + "/fd/" + fd.Name())
		}
		maps, _ := os.ReadFile(dir + "/maps")
		for line := range strings.Lines(string(maps)) {
			if !strings.HasSuffix(line, " (deleted)\n") {
				continue
			}
			var from, to uint64
			if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err == nil {
				t.addIfDeleted(fmt.Sprintf("%s/map_files/%x-%x", dir, from, to))
			}
		}
	}
}

func (t *Tally) addIfDeleted(link string) {
	var st unix.Stat_t
	if unix.Stat(link, &st) != nil || st.Nlink != 0 || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return
	}
	var fs unix.Statfs_t
	if unix.Statfs(link, &fs) == nil && fs.Type != unix.TMPFS_MAGIC { // tmpfs files count as memory, not disk.
		t.add(&st)
	}
}
