package du

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// A Shed frees space in a tree that has no writers, while losing as little as possible. It deletes the largest files
// changed after Since or, if those would not be enough, the largest of any age.
type Shed struct {
	Since time.Time
	// Discard takes away a directory that is nested too deeply to be measured.
	Discard func(path string) error
	// Dropped is called for each deleted file, with its path relative to the tree.
	Dropped func(path string, bytes int64)
}

// rank orders files for deletion, highest first. Sizes are bucketed by power of two, so that no list of files is needed.
func (s Shed) rank(st *unix.Stat_t) int {
	rank := bits.Len64(uint64(share(st)))
	if !time.Unix(st.Ctim.Unix()).Before(s.Since) {
		rank += 64
	}
	return rank
}

// share is a file's size divided among its hard links.
func share(st *unix.Stat_t) int64 {
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return max(st.Blocks*512, fileCost)
	}
	return max(st.Blocks*512, fileCost) / max(int64(st.Nlink), 1)
}

// Run frees about so many bytes below root.
func (s Shed) Run(root string, bytes int64) error {
	var sizes [128]int64
	err := s.visit(unix.AT_FDCWD, root, "", 0, func(_ int, _, _ string, st *unix.Stat_t) { sizes[s.rank(st)] += share(st) })
	if err != nil {
		return err
	}
	var changed int64
	for _, size := range sizes[64:] {
		changed += size
	}
	if changed < bytes && !s.Since.IsZero() {
		s.Since = time.Time{}
		return s.Run(root, bytes)
	}
	last := len(sizes) - 1 // the rank in which only some files must be deleted
	for ; last > 0 && sizes[last] < bytes; last-- {
		bytes -= sizes[last]
	}
	if bytes <= 0 {
		return nil
	}
	return s.visit(unix.AT_FDCWD, root, "", 0, func(dir int, name, path string, st *unix.Stat_t) {
		rank, flags := s.rank(st), 0
		if st.Mode&unix.S_IFMT == unix.S_IFDIR {
			flags = unix.AT_REMOVEDIR // which fails unless it is empty
		}
		if (rank > last || rank == last && bytes > 0) && unix.Unlinkat(dir, name, flags) == nil {
			if s.Dropped(path, share(st)); rank == last {
				bytes -= share(st)
			}
		}
	})
}

// visit calls f for everything below a directory, children before their parent.
func (s Shed) visit(parent int, name, below string, depth int, f func(dir int, name, path string, st *unix.Stat_t)) error {
	if depth == maxDepth-1 {
		s.Dropped(below, 0)
		return s.Discard(fmt.Sprintf("/proc/self/fd/%d/%s", parent, name))
	}
	var st unix.Stat_t
	if err := unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	fd, restore, err := openDir(parent, name, st.Mode, 0o700)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	defer restore()
	for {
		names, end := dir.Readdirnames(256)
		for _, name := range names {
			if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
				continue
			} else if err != nil {
				return err
			}
			if st.Mode&unix.S_IFMT == unix.S_IFDIR {
				if err := s.visit(fd, name, path.Join(below, name), depth+1, f); err != nil {
					return err
				}
			}
			if st.Mode&unix.S_IFMT != unix.S_IFCHR { // Keep whiteouts, or deleted files would reappear.
				f(fd, name, path.Join(below, name), &st)
			}
		}
		if end != nil {
			return unlessChanged(end)
		}
	}
}
