package image

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/fs/space"
)

// The names by which an image's layer deletes; see the OCI image spec, layer.md.
const (
	whiteoutPrefix = ".wh."
	opaqueName     = ".wh..wh..opq"
)

// Unpack applies the image's layers, one over another, to make one layer at
// dir. Names and links resolve within it, as they would in a sandbox. Devices
// and extended attributes are left out.
func (img *Image) Unpack(ctx context.Context, dir string, format layer.Format, progress func(n, of int)) error {
	layers, err := img.image.Layers()
	if err != nil {
		return err
	}
	config, err := img.image.ConfigFile()
	if err != nil {
		return err
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return errors.New("its manifest and its config list different layers")
	}
	if err := format.Create(dir); err != nil {
		return err
	}
	u := &unpacker{format: format, budget: space.Disk(dir).Budget(), root: filepath.Join(dir, layer.Root), dirs: make(map[string]*tar.Header)}
	for i, l := range layers {
		progress(i+1, len(layers))
		if err := u.apply(ctx, l, config.RootFS.DiffIDs[i]); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return u.finish(filepath.Join(dir, layer.Usr))
}

type unpacker struct {
	format layer.Format
	budget *space.Budget
	root   string
	dirs   map[string]*tar.Header // Their modes are set last, since one may forbid writing.
	fresh  map[string]bool        // what the current layer has written, and its parents
}

func (u *unpacker) apply(ctx context.Context, l v1.Layer, want v1.Hash) error {
	r, err := l.Uncompressed()
	if err != nil {
		return err
	}
	defer r.Close()
	defer context.AfterFunc(ctx, func() { _ = r.Close() })()
	digest := sha256.New()
	content := io.TeeReader(u.budget.Reader(r), digest)
	u.fresh = make(map[string]bool)
	for archive := tar.NewReader(content); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if err := u.entry(h, archive); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
	}
	// Verify the digest, since the cache trusts the image's id.
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	if got := fmt.Sprintf("sha256:%x", digest.Sum(nil)); got != want.String() {
		return fmt.Errorf("its digest is %s, and should be %s", got, want)
	}
	return nil
}

// resolve returns the place on the host of a name's directory, and its last element.
func (u *unpacker) resolve(name string) (dir, base string, err error) {
	dir, base = path.Split(path.Clean("/" + name))
	dir, err = securejoin.SecureJoin(u.root, dir)
	return dir, base, err
}

func (u *unpacker) entry(h *tar.Header, content io.Reader) error {
	dir, base, err := u.resolve(h.Name)
	if err != nil || base == "" {
		return err
	}
	if err := u.mkdirAll(dir); err != nil {
		return err
	}
	if base == opaqueName {
		return u.hideBelow(dir)
	}
	if victim, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		if victim == "" || victim == "." || victim == ".." {
			return errors.New("a whiteout must name a file")
		}
		return u.hide(filepath.Join(dir, victim))
	}

	dest := filepath.Join(dir, base)
	u.fresh[dest] = true
	if info, err := os.Lstat(dest); err == nil && (!info.IsDir() || h.Typeflag != tar.TypeDir) {
		if err := u.remove(dest); err != nil {
			return err
		}
	}
	switch h.Typeflag {
	case tar.TypeDir:
		u.dirs[dest] = h
		return u.format.Mkdir(dest, 0o755)
	case tar.TypeLink:
		dir, base, err := u.resolve(h.Linkname)
		if err != nil {
			return err
		}
		return os.Link(filepath.Join(dir, base), dest)
	case tar.TypeSymlink:
		err = os.Symlink(h.Linkname, dest)
	case tar.TypeFifo:
		err = unix.Mkfifo(dest, 0o600)
	case tar.TypeReg, tar.TypeGNUSparse:
		err = writeFile(dest, content)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return u.setAttributes(dest, h)
}

func writeFile(path string, content io.Reader) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}

func (u *unpacker) mkdirAll(dir string) error {
	if dir == u.root || u.fresh[dir] {
		return nil
	}
	u.fresh[dir] = true
	return cmp.Or(u.mkdirAll(filepath.Dir(dir)), u.format.Mkdir(dir, 0o755))
}

// remove deletes a tree, and forgets its directories: a link may take their place.
func (u *unpacker) remove(target string) error {
	if info, err := os.Lstat(target); err == nil && info.IsDir() {
		maps.DeleteFunc(u.dirs, func(dir string, _ *tar.Header) bool { return strings.HasPrefix(dir+"/", target+"/") })
		maps.DeleteFunc(u.fresh, func(name string, _ bool) bool { return strings.HasPrefix(name, target+"/") })
	}
	return os.RemoveAll(target)
}

// hide deletes what earlier layers have put at target, or below it. A whiteout
// may come before or after what its own layer puts there.
func (u *unpacker) hide(target string) error {
	if _, err := os.Lstat(target); errors.Is(err, unix.ENOTDIR) { // A file has taken the place of its directory.
		return nil
	}
	if u.fresh[target] {
		return u.hideBelow(target)
	}
	return u.remove(target)
}

func (u *unpacker) hideBelow(dir string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() { // A link is not followed.
		return err
	}
	entries, err := os.ReadDir(dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = u.hide(filepath.Join(dir, entries[i].Name()))
	}
	return err
}

func (u *unpacker) setAttributes(dest string, h *tar.Header) error {
	id := func(n int) int {
		if n < 0 || n >= layer.IDCount {
			return 65534
		}
		return n
	}
	err := u.format.Chown(dest, id(h.Uid), id(h.Gid)) // first, since it clears setuid
	if h.Typeflag != tar.TypeSymlink {
		err = errors.Join(err, os.Chmod(dest, h.FileInfo().Mode()))
	}
	mtime := unix.Timespec{Sec: h.ModTime.Unix(), Nsec: int64(h.ModTime.Nanosecond())}
	return errors.Join(err, unix.UtimesNanoAt(unix.AT_FDCWD, dest, []unix.Timespec{mtime, mtime}, unix.AT_SYMLINK_NOFOLLOW))
}

// finish sets the directories' modes, and moves /usr to its own tree.
func (u *unpacker) finish(usrTree string) error {
	usr := filepath.Join(u.root, "usr")
	delete(u.dirs, usr)
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(u.dirs))) {
		if err := u.setAttributes(dir, u.dirs[dir]); err != nil {
			return err
		}
	}
	switch info, err := os.Lstat(usr); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return errors.New("its /usr is not a directory")
	}
	return errors.Join(os.Remove(usrTree), os.Rename(usr, usrTree))
}
