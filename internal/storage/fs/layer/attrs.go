package layer

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/storage/fs/overlay"
)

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

// SetAttrs gives a file extended attributes. It follows no final link.
func SetAttrs(path string, attrs map[string][]byte) error {
	// An access ACL comes last: it sets the mode, and may take away the owner's right to set the others.
	const acl = "system.posix_acl_access"
	names := slices.Sorted(maps.Keys(attrs))
	if i := slices.Index(names, acl); i >= 0 {
		names = append(slices.Delete(names, i, i+1), acl)
	}
	for _, name := range names {
		if err := unix.Lsetxattr(path, name, attrs[name], 0); err != nil {
			return os.NewSyscallError("setxattr "+name, err)
		}
	}
	return nil
}

// TakeMarks removes the attributes of overlayfs and of the host's security modules from attrs, and returns the opaque and redirect marks.
func (f Format) TakeMarks(attrs map[string][]byte) overlay.Marks {
	marks := overlay.Marks{Opaque: string(attrs[f.Attr("opaque")]) == "y"}
	if f == Shifted {
		marks.Redirect = string(attrs[f.Attr("redirect")])
	}
	for name := range attrs {
		escaped := strings.HasPrefix(name, f.Attr("overlay.")) // set by the sandbox itself, and escaped by overlayfs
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
