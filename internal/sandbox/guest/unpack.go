package guest

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// receiveTar unpacks a tar into a new directory. The host has checked its names and links.
func receiveTar(conn *wire.Conn, root string) error {
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	stream := &dataReader{conn: conn}
	r, lastDir := tar.NewReader(stream), root
	for buf := make([]byte, 64<<10); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream)
			return err
		}
		if err != nil {
			return err
		}
		path := filepath.Join(root, h.Name)
		if dir := filepath.Dir(path); dir != lastDir {
			lastDir, err = dir, os.MkdirAll(dir, 0o755)
		}
		if err == nil {
			err = createEntry(root, h, r, buf)
		}
		if errors.Is(err, fs.ErrExist) && os.Remove(path) == nil { // The later of two entries counts.
			err = createEntry(root, h, r, buf)
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = &fs.PathError{Op: "unpack", Path: h.Name, Err: errno}
		}
		if err != nil {
			return err
		}
	}
}

func createEntry(root string, h *tar.Header, content io.Reader, buf []byte) error {
	path, mode := filepath.Join(root, h.Name), fs.FileMode(h.Mode).Perm()
	switch h.Typeflag {
	case tar.TypeDir:
		return errors.Join(os.MkdirAll(path, mode), os.Chmod(path, mode))
	case tar.TypeSymlink:
		return os.Symlink(h.Linkname, path)
	case tar.TypeLink:
		return os.Link(filepath.Join(root, h.Linkname), path)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, buf) // os.File's ReadFrom would make a buffer for each file.
	if err = errors.Join(err, f.Chmod(mode), f.Close()); err != nil || h.ModTime.Unix() <= 0 {
		return err
	}
	return os.Chtimes(path, time.Time{}, h.ModTime)
}

// A dataReader reads the Data frames before an End.
type dataReader struct {
	conn  *wire.Conn
	left  []byte
	ended bool
}

func (r *dataReader) Read(p []byte) (int, error) {
	for len(r.left) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		kind, payload, err := r.conn.Receive()
		if err != nil {
			return 0, err
		}
		r.left, r.ended = payload, kind == wire.End
	}
	n := copy(p, r.left)
	r.left = r.left[n:]
	return n, nil
}

// unpack moves a staged tree into a directory of the workspace. It finds every clash before it moves anything.
func (c *change) unpack(staged, name string) error {
	dir, err := c.makeDirs(name)
	if err != nil {
		return err
	}
	if err := eachToPlace(staged, dir, func(_, _ string, _ bool) error { return nil }); err != nil {
		return err
	}
	return eachToPlace(staged, dir, func(from, to string, taken bool) error {
		if !taken {
			return c.move(from, to)
		}
		old := c.aside() // With a second name for the old file, the first is never missing.
		if err := os.Link(to, old); err != nil {
			return err
		}
		placing.Lock()
		defer placing.Unlock()
		return c.done(os.Rename(from, to), func() error { return os.Rename(old, to) })
	})
}

// eachToPlace calls place for each entry below staged that dir lacks, or has as a file or a link. It enters the
// directories that both have, and follows no link.
func eachToPlace(staged, dir string, place func(from, to string, taken bool) error) error {
	entries, err := os.ReadDir(staged)
	for i := 0; i < len(entries) && err == nil; i++ {
		from, to, isDir := staged+"/"+entries[i].Name(), dir+"/"+entries[i].Name(), entries[i].IsDir()
		name := strings.TrimPrefix(to, workspace.Dir+"/")
		switch old, missing := os.Lstat(to); {
		case missing != nil:
			err = place(from, to, false)
		case isDir && old.IsDir():
			err = eachToPlace(from, to, place)
		case isDir && old.Mode().Type() == fs.ModeSymlink:
			err = conflict("%q is a link, through which the archive's directory would be written", name)
		case isDir:
			err = conflict("%q is a file, and the archive has a directory of that name", name)
		case old.IsDir():
			err = conflict("%q is a directory, and the archive has a file or a link of that name", name)
		default:
			err = place(from, to, true)
		}
	}
	return err
}
