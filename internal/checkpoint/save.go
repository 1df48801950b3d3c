package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/overlay"
)

const (
	maxDepth = 2048
	// maxStill is how long a sandbox is held still to read files. If there is
	// more, it runs on while they are read, and is held again for what has changed since.
	maxStill = 100 * time.Millisecond
	// clockTick is how recent a ctime may be, and still stand for a later write too.
	clockTick = 20 * time.Millisecond
)

// A Source is a layer to record.
type Source struct {
	Dir string
	// Previous is a checkpoint that is listed. Files that have not changed since are not read.
	Previous string
	// Freeze holds the layer's writers still until thaw is called. Nil means that it has none.
	Freeze func() (thaw func())
}

// Save records a layer durably, and calls list with the checkpoint's name.
//
// The layer is hostile: no link is followed, nothing but files and directories
// is opened, and holes are not read.
func (s *Store) Save(ctx context.Context, src Source, list func(checkpoint string) error) error {
	previous, err := parseName(src.Previous)
	if err != nil {
		return err
	}
	s.writing.RLock()
	defer s.writing.RUnlock()
	w := s.newWriter(ctx)
	top, thawed, err := w.pass(src, previous, true)
	if thawed && err == nil {
		top, _, err = w.pass(src, top, false)
	}
	if err != nil {
		return err
	}
	s.noteRecent(top.name())
	return list(top.name())
}

// pass walks the layer once, and reports whether it had to thaw it on the way.
func (w *writer) pass(src Source, previous content, mayThaw bool) (_ content, thawed bool, _ error) {
	dir, err := os.Open(src.Dir)
	if err != nil {
		return content{}, false, err
	}
	defer dir.Close()
	thaw := func() {}
	if src.Freeze != nil {
		thaw = src.Freeze()
	}
	k := &walk{writer: w, trustedBefore: time.Now().Add(-clockTick).UnixNano(), links: make(map[uint64]entry)}
	k.afterRead = func() {
		if mayThaw && src.Freeze != nil && !thawed && k.reading > maxStill {
			thawed = true
			thaw()
		}
	}
	top, err := k.directory(dir, previous, 0)
	if !thawed {
		thaw()
	}
	if err != nil {
		return content{}, false, err
	}
	return top, thawed, w.flush()
}

// A walk is one pass over a layer.
type walk struct {
	*writer
	trustedBefore int64
	links         map[uint64]entry // by inode, so each is read once
	reading       time.Duration
	afterRead     func()
}

func (k *walk) directory(dir *os.File, before content, depth int) (content, error) {
	if depth > maxDepth {
		return content{}, fault.Failed.New("checkpoint_failed", "The sandbox has directories nested deeper than the limit of %d.", maxDepth)
	}
	names, err := dir.Readdirnames(0)
	if err = errors.Join(err, k.ctx.Err()); err != nil {
		return content{}, err
	}
	slices.Sort(names)
	old, err := k.entries(before)
	changed := err != nil // If it is damaged, all is read anew.
	entries, fd := make([]entry, 0, len(names)), int(dir.Fd())
	for rest := old; len(names) > 0; names = names[1:] {
		for len(rest) > 0 && rest[0].name < names[0] {
			rest = rest[1:]
		}
		var was entry
		if len(rest) > 0 && rest[0].name == names[0] {
			was = rest[0]
		}
		e, err := k.entry(fd, names[0], was, depth)
		if vanished(err) {
			continue
		}
		if err != nil {
			return content{}, err
		}
		entries = append(entries, e)
	}
	if !changed && slices.Equal(entries, old) {
		return before, nil
	}
	var encoded []byte
	for i := range entries {
		encoded = entries[i].append(encoded)
	}
	extents, err := k.cut(nil, bytes.NewReader(encoded), 0, int64(len(encoded)))
	if err != nil {
		return content{}, err
	}
	return k.join(extents, int64(len(encoded)))
}

var errReplaced = errors.New("it was replaced while it was read")

// vanished reports an entry that changed under a pass during which the sandbox runs.
func vanished(err error) bool {
	return err != nil && (errors.Is(err, unix.ENOENT) || errors.Is(err, errReplaced))
}

func (k *walk) entry(dir int, name string, was entry, depth int) (entry, error) {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return entry{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	mode := modeOf(st.Mode)
	if was.ctime == st.Ctim.Nano() && was.inode == st.Ino && was.mode == mode && (mode.IsRegular() && was.content.size == st.Size || mode.Type() == fs.ModeSymlink) {
		return was, nil
	}
	e := entry{name: name, mode: mode, mtime: st.Mtim.Sec, mtimeNs: st.Mtim.Nsec, inode: st.Ino}
	if k.format == layer.Shifted {
		e.uid, e.gid = sandboxID(st.Uid), sandboxID(st.Gid)
	}
	if st.Ctim.Nano() < k.trustedBefore {
		e.ctime = st.Ctim.Nano()
	}
	if was.mode.Type() != mode.Type() {
		was = entry{}
	}

	switch mode.Type() {
	case fs.ModeSymlink:
		n, err := unix.Readlinkat(dir, name, k.buf)
		if errors.Is(err, unix.EINVAL) {
			err = errReplaced
		}
		e.target, e.linked = string(k.buf[:max(n, 0)]), st.Nlink > 1
		return e, err
	case fs.ModeDevice: // A sandbox can make none, so it is overlayfs's.
		return entry{name: name, mode: mode, marks: overlay.Marks{Whiteout: true}}, nil
	case fs.ModeNamedPipe, fs.ModeSocket:
		return e, nil
	}

	if e.linked = st.Nlink > 1 && mode.IsRegular(); e.linked {
		if first, ok := k.links[st.Ino]; ok {
			first.name = name
			return first, nil
		}
	}
	f, release, err := openAsOwner(dir, name, &st)
	if err != nil {
		return e, fmt.Errorf("open %s: %w", name, err)
	}
	defer release()
	fd := int(f.Fd())
	attrs, err := layer.ReadAttrs(
		func(dest []byte) (int, error) { return unix.Flistxattr(fd, dest) },
		func(name string, dest []byte) (int, error) { return unix.Fgetxattr(fd, name, dest) })
	if err != nil {
		return e, err
	}
	marks := k.format.TakeMarks(attrs)
	if e.attrs = packAttrs(attrs); mode.IsDir() {
		e.marks, e.inode, e.ctime = marks, 0, 0
		e.content, err = k.directory(f, was.content, depth+1)
		return e, err
	}

	began := time.Now()
	// A write through mmap to a page that is dirty already changes no ctime.
	// Starting its write-back makes the next one show.
	_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE)
	if e.content, err = k.file(f, st.Size, was.content); e.linked {
		k.links[st.Ino] = e
	}
	k.reading += time.Since(began)
	k.afterRead()
	return e, err
}

// sandboxID is nobody's for an owner that the sandbox has no id for.
func sandboxID(host uint32) int {
	if id := int(host) - layer.FirstID; id >= 0 && id < layer.IDCount {
		return id
	}
	return 65534
}
