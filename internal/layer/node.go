package layer

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/overlay"
)

// A node is a file of a layer that no sandbox can write to any more.
type node struct {
	format Format
	path   string
	stat   fs.FileInfo
	info   overlay.Info
}

// Node returns the file at path, in a sealed layer, or nil if there is none.
func (f Format) Node(path string) (overlay.Node, error) {
	stat, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	n := &node{f, path, stat, overlay.Info{Mode: stat.Mode(), Size: stat.Size(), Content: path}}
	switch stat.Mode().Type() {
	case fs.ModeSymlink:
		n.info.Target, err = os.Readlink(path)
	case fs.ModeDevice | fs.ModeCharDevice:
		n.info.Whiteout = stat.Sys().(*syscall.Stat_t).Rdev == 0
	case fs.ModeDir:
		var attrs map[string][]byte
		attrs, err = Attrs(path)
		n.info.Marks = f.TakeMarks(attrs)
	}
	return n, err
}

func (n *node) Info() overlay.Info { return n.info }

func (n *node) Child(name string) (overlay.Node, error) {
	if !filepath.IsLocal(name) || strings.Contains(name, "/") {
		return nil, nil
	}
	return n.format.Node(n.path + "/" + name)
}

func (n *node) Names() ([]string, error) {
	dir, err := os.Open(n.path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func (n *node) Open() (io.ReadSeekCloser, error) {
	return os.OpenFile(n.path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// Attrs returns a file's extended attributes. It follows no final link.
func Attrs(path string) (map[string][]byte, error) {
	return ReadAttrs(
		func(dest []byte) (int, error) { return unix.Llistxattr(path, dest) },
		func(name string, dest []byte) (int, error) { return unix.Lgetxattr(path, name, dest) })
}

// ReadAttrs is [Attrs] over any pair of listxattr and getxattr.
func ReadAttrs(list func([]byte) (int, error), get func(string, []byte) (int, error)) (map[string][]byte, error) {
	if size, err := list(nil); size <= 0 {
		if errors.Is(err, unix.ENOTSUP) {
			err = nil
		}
		return nil, os.NewSyscallError("listxattr", err)
	}
	buf := make([]byte, 64<<10) // the kernel's limit on a list, and on a value
	size, err := list(buf)
	if err != nil {
		return nil, os.NewSyscallError("listxattr", err)
	}
	attrs := make(map[string][]byte)
	for name := range strings.SplitSeq(strings.TrimSuffix(string(buf[:size]), "\x00"), "\x00") {
		size, err := get(name, buf)
		if errors.Is(err, unix.ENODATA) || name == "" {
			continue
		}
		if err != nil {
			return nil, os.NewSyscallError("getxattr", err)
		}
		attrs[name] = bytes.Clone(buf[:size])
	}
	return attrs, nil
}

// TakeMarks removes from attrs those of overlayfs and the host's security
// modules, and returns the ones that change what a directory shows.
func (f Format) TakeMarks(attrs map[string][]byte) overlay.Marks {
	marks := overlay.Marks{Opaque: string(attrs[f.Attr("opaque")]) == "y"}
	if f == Shifted {
		marks.Redirect = string(attrs[f.Attr("redirect")])
	}
	for name := range attrs {
		escaped := strings.HasPrefix(name, f.Attr("overlay.")) // one of a sandbox's own
		if strings.HasPrefix(name, f.Attr("")) && !escaped || strings.HasPrefix(name, "security.") {
			delete(attrs, name)
		}
	}
	return marks
}

// PutMarks is the reverse of [Format.TakeMarks]. It returns a new map.
func (f Format) PutMarks(attrs map[string][]byte, marks overlay.Marks) map[string][]byte {
	all := make(map[string][]byte)
	maps.Copy(all, attrs)
	if marks.Opaque {
		all[f.Attr("opaque")] = []byte("y")
	}
	if marks.Redirect != "" {
		all[f.Attr("redirect")] = []byte(marks.Redirect)
	}
	return all
}
