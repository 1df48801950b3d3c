package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/base/workspace"
)

const (
	// maxReread is the most bytes of untouched files that a rewind leaves for the next save to read again. Less is
	// quicker to read than a checkpoint is to store.
	maxReread = 4 << 20
	// openCost is what opening a file counts for in that.
	openCost = 16 << 10
)

// A Rewinding is a layer to take from one checkpoint to another.
type Rewinding struct {
	Dir string
	// From is a whole save of Dir, which nothing has written to since. To is a listed checkpoint.
	From, To string
	// Discard takes away a tree that is not wanted, whatever the modes in it.
	Discard func(path string) error
}

// Rewind makes a layer what [Store.Restore] would make of r.To, and writes only what differs. After an error the layer is
// neither one nor the other, and must be thrown away.
//
// r.To may know the untouched files by the inodes of another copy, so that the next save would read them all. Rewind
// then stores a checkpoint of the same files that knows them by this layer's, and calls list as [Store.Save] does.
func (s *Store) Rewind(ctx context.Context, r Rewinding, list func(checkpoint string) error) error {
	from, err1 := parseName(r.From)
	to, err2 := parseName(r.To)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	s.writing.RLock()
	defer s.writing.RUnlock()
	w := s.newWriter(ctx)
	defer w.close()
	d := difference{trees: w.newWalk(), discard: r.Discard, relinked: make(map[uint64]bool)}
	var top content
	err := s.restoreIn(ctx, r.Dir, func(restore *restore, dir int) (err error) {
		d.restore = restore
		if err = d.findRelinked(from, to); err == nil {
			top, err = d.apply(dir, from, to, 0)
		}
		return err
	})
	if err != nil || d.reread <= maxReread {
		return err
	}
	if err := w.flush(); err != nil {
		return err
	}
	s.noteRecent(top.name())
	return list(top.name())
}

// A difference is the work of one rewind. A file that differs is made anew, never written in place, since it may have other names.
type difference struct {
	*restore
	trees   *walk // stores the directories of the checkpoint that is listed
	discard func(path string) error
	// relinked has the target's inodes of which some hard link must be made. All their names are made, wherever they are.
	relinked map[uint64]bool
	reread   int64 // what a save after the target would read of the untouched files
}

// both returns the entries of a directory in each checkpoint.
func (d *difference) both(from, to content) (have, want []entry, _ error) {
	have, err1 := d.entries(from)
	want, err2 := d.entries(to)
	return have, want, errors.Join(err1, err2, d.ctx.Err())
}

func (d *difference) findRelinked(from, to content) error {
	if from == to {
		return nil
	}
	have, want, err := d.both(from, to)
	for i := 0; i < len(want) && err == nil; i++ {
		e := want[i]
		switch was, _ := find(have, e.name); {
		case e.mode.IsDir() && was.mode.IsDir():
			err = d.findRelinked(was.content, e.content)
		case e.mode.IsDir():
			err = d.findRelinked(content{}, e.content)
		case e.linked && e != was:
			d.relinked[e.inode] = true
		}
	}
	return err
}

// apply changes what is in dir. It returns to, with the inode and ctime that from has for each untouched file.
func (d *difference) apply(dir int, from, to content, depth int) (content, error) {
	have, want, err := d.both(from, to)
	if err == nil && depth == 1 { // the root of a tree
		err = d.removeStaging(dir)
	}
	for i := 0; i < len(have) && err == nil; i++ {
		if _, stays := find(want, have[i].name); !stays {
			err = d.remove(dir, have[i].name)
		}
	}
	asTarget := true
	for i := 0; i < len(want) && err == nil; i++ {
		e := want[i]
		if was, found := find(have, e.name); found {
			want[i], err = d.change(dir, was, e, depth)
		} else {
			err = d.entry(dir, e)
		}
		asTarget = asTarget && want[i] == e
	}
	if err != nil || asTarget {
		return to, err
	}
	return d.trees.store(want)
}

// change turns was into e, and returns the entry that best describes the result.
func (d *difference) change(dir int, was, e entry, depth int) (_ entry, err error) {
	switch {
	case was.mode.IsDir() && e.mode.IsDir():
		if was != e || depth == 0 || len(d.relinked) > 0 {
			e.content, err = d.changeDirectory(dir, was, e, depth)
		}
		return e, err
	case was == e && (!e.linked || !d.relinked[e.inode]):
		return e, nil
	case was.isCopyOf(e) && !hasCapabilities(dir, e.name):
		d.reread += openCost + e.content.size
		return was, nil
	}
	if err := d.remove(dir, e.name); err != nil {
		return e, err
	}
	return e, d.entry(dir, e)
}

// isCopyOf reports whether two entries differ at most in inode and ctime. Hard links never do: the inode says which belong together.
func (e entry) isCopyOf(other entry) bool {
	e.inode, e.ctime = other.inode, other.ctime
	return e == other && !e.linked
}

// hasCapabilities reports whether a file has been given what no checkpoint records, and so no restore would leave on it.
func hasCapabilities(dir int, name string) bool {
	_, err := unix.Lgetxattr(pathAt(dir, name), "security.capability", nil)
	return err == nil
}

// changeDirectory first makes the directory as plain as a new one, so that what is made in it inherits no ACL or group.
func (d *difference) changeDirectory(parent int, was, e entry, depth int) (content, error) {
	dir, err := openUnlocked(parent, e.name)
	if err != nil {
		return content{}, err
	}
	defer unix.Close(dir)
	for name := range d.format.PutMarks(unpackAttrs(was.attrs), was.marks) {
		if err := unix.Fremovexattr(dir, name); err != nil {
			return content{}, os.NewSyscallError("removexattr "+name, err)
		}
	}
	inside, err := d.apply(dir, was.content, e.content, depth+1)
	if err != nil {
		return content{}, err
	}
	return inside, d.setMetadata(parent, e)
}

// removeStaging removes the directories that saves pass over.
func (d *difference) removeStaging(dir int) error {
	files, err := os.ReadDir(pathAt(dir, "."))
	for _, file := range files {
		if err == nil && strings.HasPrefix(file.Name(), workspace.StagingPrefix) {
			err = d.remove(dir, file.Name())
		}
	}
	return err
}

func (d *difference) remove(dir int, name string) error {
	if err := unix.Unlinkat(dir, name, 0); !errors.Is(err, unix.EISDIR) {
		return err
	}
	tree, err := openUnlocked(dir, name) // To move a directory takes the right to write to it.
	if err != nil {
		return err
	}
	return errors.Join(unix.Close(tree), d.discard(pathAt(dir, name)))
}

// openUnlocked sets a directory's mode to 0700, and opens it. It follows no link.
func openUnlocked(parent int, name string) (int, error) {
	const flags = unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	handle, err := unix.Openat(parent, name, flags|unix.O_PATH, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(handle)
	if err := unix.Chmod(fmt.Sprint("/proc/self/fd/", handle), 0o700); err != nil {
		return 0, err
	}
	return unix.Openat(handle, ".", flags, 0)
}
