package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/base/heavy"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// Restore makes dir, which must not exist, a layer like the one that was recorded.
func (s *Store) Restore(ctx context.Context, checkpoint, dir string) error {
	top, err := parseName(checkpoint)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return s.restoreIn(ctx, dir, func(r *restore, dir int) error { return r.fill(dir, top) })
}

// restoreIn has work make files in the layer at dir.
func (s *Store) restoreIn(ctx context.Context, dir string, work func(r *restore, dir int) error) error {
	// A tree can be deeper than PATH_MAX, so hard links are made through one temporary directory.
	links := dir + "/links"
	if err := os.Mkdir(links, 0o700); err != nil {
		return err
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	r := &restore{Store: s, ctx: ctx, links: links, job: s.heavy.Begin(ctx)}
	defer r.job.End()
	return errors.Join(work(r, int(f.Fd())), os.RemoveAll(links), s.format.Create(dir))
}

type restore struct {
	*Store
	ctx     context.Context
	job     *heavy.Job
	links   string
	linking sync.Mutex // held while a hard link is made, so that only its first name makes the file
}

func (r *restore) fill(dir int, c content) error {
	entries, err := r.entries(c)
	if err != nil {
		return err
	}
	return r.helpers.each(len(entries), func(i int) error {
		r.job.Step(0)
		if err := r.ctx.Err(); err != nil {
			return err
		}
		return r.entry(dir, entries[i])
	})
}

func (r *restore) entry(dir int, e entry) error {
	if !e.linked || e.mode.IsDir() {
		return r.create(dir, e)
	}
	r.linking.Lock()
	defer r.linking.Unlock()
	linkPath := fmt.Sprint(r.links, "/", e.inode)
	switch err := unix.Linkat(unix.AT_FDCWD, linkPath, dir, e.name, 0); {
	case errors.Is(err, unix.EMLINK): // The link limit is reached, so move the temporary link into place.
		return unix.Renameat2(unix.AT_FDCWD, linkPath, dir, e.name, unix.RENAME_NOREPLACE)
	case !errors.Is(err, unix.ENOENT):
		return err
	}
	if err := r.create(dir, e); err != nil {
		return err
	}
	return unix.Linkat(dir, e.name, unix.AT_FDCWD, linkPath, 0)
}

func (r *restore) create(dir int, e entry) (err error) {
	switch e.mode.Type() {
	case 0, fs.ModeDir:
		err = r.createFilled(dir, e)
	case fs.ModeSymlink:
		err = unix.Symlinkat(e.target, dir, e.name)
	default:
		err = unix.Mknodat(dir, e.name, fileTypes[e.mode.Type()], 0)
	}
	if err != nil {
		return err
	}
	return r.setMetadata(dir, e)
}

// setMetadata must come after a directory's children are made, which would inherit a default ACL and change its mtime.
func (r *restore) setMetadata(dir int, e entry) error {
	err := layer.SetAttrs(pathAt(dir, e.name), r.format.PutMarks(unpackAttrs(e.attrs), e.marks))
	if err == nil && r.format == layer.Shifted { // before the mode, since it clears setuid
		err = unix.Fchownat(dir, e.name, layer.FirstID+e.uid, layer.FirstID+e.gid, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil && e.mode.Type() != fs.ModeSymlink {
		err = unix.Fchmodat(dir, e.name, permissions(e.mode), 0)
	}
	if err != nil {
		return err
	}
	mtime := unix.Timespec{Sec: e.mtime, Nsec: e.mtimeNs}
	return unix.UtimesNanoAt(dir, e.name, []unix.Timespec{mtime, mtime}, unix.AT_SYMLINK_NOFOLLOW)
}

func (r *restore) createFilled(dir int, e entry) error {
	flags := unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
	if e.mode.IsDir() {
		if err := unix.Mkdirat(dir, e.name, 0o700); err != nil {
			return err
		}
		flags = unix.O_RDONLY | unix.O_DIRECTORY
	}
	fd, err := unix.Openat(dir, e.name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), e.name)
	if e.mode.IsDir() {
		err = r.fill(fd, e.content)
	} else {
		err = r.write(f, e.content)
	}
	return errors.Join(err, f.Close())
}

func (r *restore) write(f *os.File, c content) error {
	extents, err := r.extents(c)
	if err != nil {
		return err
	}
	err = r.helpers.each(len(extents), func(i int) error {
		r.job.Step(int(extents[i].length))
		chunk, err := r.chunk(extents[i])
		if err == nil {
			_, err = f.WriteAt(chunk, extents[i].offset)
		}
		return errors.Join(err, r.ctx.Err())
	})
	if err != nil || !c.listed {
		return err
	}
	return f.Truncate(c.size) // It may end in a hole.
}
