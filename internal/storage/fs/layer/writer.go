package layer

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// A Writer fills a new layer with trusted content, all owned by the sandbox's
// root. Names are the sandbox's absolute paths, and missing parents are made.
// After an error it does nothing, and Err returns that error.
type Writer struct {
	dir    string
	format Format
	err    error
}

// NewWriter creates a layer at dir.
func (f Format) NewWriter(dir string) *Writer {
	return &Writer{dir: dir, format: f, err: f.Create(dir)}
}

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

// add makes name's parents, then calls create with its place on the host.
func (w *Writer) add(name string, create func(hostPath string) error) {
	host := Path(w.dir, name)
	if _, err := os.Lstat(filepath.Dir(host)); err != nil && w.err == nil {
		w.Dir(path.Dir(name), 0o755)
	}
	if w.err == nil {
		w.err = create(host)
	}
}

// Dir creates a directory, unless it exists.
func (w *Writer) Dir(name string, mode fs.FileMode) {
	w.add(name, func(host string) error { return w.format.Mkdir(host, mode) })
}

// Hide makes an empty directory that covers what lower layers have at name.
func (w *Writer) Hide(name string) {
	w.Dir(name, 0o755)
	w.add(name, w.format.MarkOpaque)
}

// Symlink makes name a link to target.
func (w *Writer) Symlink(name, target string) {
	w.add(name, func(host string) error { return errors.Join(os.Symlink(target, host), w.format.Chown(host, 0, 0)) })
}

// File writes a file.
func (w *Writer) File(name string, mode fs.FileMode, content io.Reader) {
	w.add(name, func(host string) error {
		f, err := os.OpenFile(host, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, w.format.Chown(host, 0, 0), f.Chmod(mode), f.Close())
	})
}

// CopyPublic copies from the host what any user could read at source, which
// need not exist. Links stay links.
func (w *Writer) CopyPublic(name, source string) {
	w.walk(name, source, func(info fs.FileInfo) bool { return info.Mode()&0o004 != 0 })
}

// Copy copies a tree from the host, and makes it readable by all.
func (w *Writer) Copy(name, source string) {
	w.walk(name, source, func(fs.FileInfo) bool { return true })
}

func (w *Writer) walk(name, source string, want func(fs.FileInfo) bool) {
	info, err := os.Lstat(source)
	switch {
	case w.err != nil, errors.Is(err, fs.ErrNotExist):
	case err != nil:
		w.err = err
	case !want(info):
	case info.Mode().IsRegular():
		w.copyFile(name, source, PublicMode(info.Mode()))
	case info.Mode()&fs.ModeSymlink != 0:
		var target string
		target, w.err = os.Readlink(source)
		w.Symlink(name, target)
	case info.IsDir():
		var entries []fs.DirEntry
		entries, w.err = os.ReadDir(source)
		w.Dir(name, 0o755)
		for _, entry := range entries {
			w.walk(path.Join(name, entry.Name()), filepath.Join(source, entry.Name()), want)
		}
	}
}

func (w *Writer) copyFile(name, source string, mode fs.FileMode) {
	f, err := os.Open(source)
	if err != nil {
		w.err = err
		return
	}
	defer f.Close()
	w.File(name, mode, f)
}

// PublicMode returns 0755 for a directory or a program, and 0644 otherwise.
func PublicMode(mode fs.FileMode) fs.FileMode {
	if mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}
