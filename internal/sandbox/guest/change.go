package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// changing is held from a change's first step in the workspace until it is kept or undone.
var changing sync.Mutex

// sweep removes the staging directories of a sandbox that was stopped in mid-change.
var sweep = sync.OnceFunc(func() {
	left, _ := filepath.Glob("/" + workspace.StagingPrefix + "*") // The pattern is well formed.
	for _, dir := range left {
		_ = os.RemoveAll(dir)
	}
})

// A change alters the workspace in steps that can be undone.
type change struct {
	staging string // holds what is on its way in or out
	undo    []func() error
}

// runChange carries out an Unpack, a Delete or a Rename, and undoes it unless the host then confirms it.
func runChange(conn *wire.Conn, req wire.Request) (err error) {
	sweep()
	c := new(change)
	if c.staging, err = os.MkdirTemp("/", workspace.StagingPrefix); err != nil {
		return err
	}
	defer os.RemoveAll(c.staging) //nolint:errcheck // The next start's sweep tries again.
	unpacked := c.staging + "/new"
	if req.Op == wire.Unpack {
		if err := receiveTar(conn, unpacked); err != nil {
			return err
		}
	}
	changing.Lock()
	defer changing.Unlock()
	defer c.rollBack()
	switch req.Op {
	case wire.Unpack:
		err = c.unpack(unpacked, string(req.To))
	case wire.Delete:
		err = c.delete(string(req.From), req.Force)
	default:
		err = c.rename(string(req.From), string(req.To), req.Force)
	}
	if err != nil {
		return err
	}
	if err := conn.SendMessage(wire.Reply{}); err != nil {
		return err
	}
	kind, _, err := conn.Receive()
	if err == nil && kind == wire.End {
		c.undo = nil
	}
	return err
}

func (c *change) rollBack() {
	for _, undo := range slices.Backward(c.undo) {
		_ = undo() // It fails only if a process has changed the same path meanwhile.
	}
}

// done returns the error of a step, and records how to undo it if there is none.
func (c *change) done(err error, undo func() error) error {
	if err == nil {
		c.undo = append(c.undo, undo)
	}
	return err
}

// aside returns a new name in the staging directory.
func (c *change) aside() string { return fmt.Sprint(c.staging, "/", len(c.undo)) }

func (c *change) delete(name string, recursive bool) error {
	path, info, err := locate(name)
	if err != nil {
		return err
	}
	if info.IsDir() && !recursive {
		if entries, _ := os.ReadDir(path); len(entries) > 0 {
			return conflict("%q is a directory that is not empty", name)
		}
	}
	return c.move(path, c.aside())
}

func (c *change) rename(from, to string, overwrite bool) error {
	source, info, err := locate(from)
	if err != nil {
		return err
	}
	dir, err := c.makeDirs(filepath.Dir(to))
	if err != nil {
		return err
	}
	target := filepath.Join(dir, filepath.Base(to))
	switch old, err := os.Lstat(target); {
	case strings.HasPrefix(target, source+"/"):
		return conflict("%q cannot be moved into itself", from)
	case err != nil:
	case !overwrite || old.IsDir() || info.IsDir() || source == target:
		return conflict("%q exists", to)
	default:
		if err := c.move(target, c.aside()); err != nil {
			return err
		}
	}
	return c.move(source, target)
}

// move renames from to a free name. Overlayfs may refuse to rename a directory of a lower layer, which then moves entry by entry.
func (c *change) move(from, to string) error {
	placing.Lock()
	refusal := c.done(os.Rename(from, to), func() error { return os.Rename(to, from) })
	placing.Unlock()
	if !errors.Is(refusal, syscall.EXDEV) {
		return refusal
	}
	info, err := os.Lstat(from)
	if err != nil || !info.IsDir() {
		return refusal
	}
	if err := c.done(makeDirLike(to, info), func() error { return os.Remove(to) }); err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = c.move(from+"/"+entries[i].Name(), to+"/"+entries[i].Name())
	}
	if err != nil {
		return err
	}
	return c.done(os.Remove(from), func() error { return makeDirLike(from, info) })
}

func makeDirLike(path string, model fs.FileInfo) error {
	owner := model.Sys().(*syscall.Stat_t)
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	_ = os.Chown(path, int(owner.Uid), int(owner.Gid)) // The sandbox may have no such id.
	return os.Chmod(path, model.Mode())
}

// makeDirs makes a directory of the workspace with those above it, and returns its real path.
func (c *change) makeDirs(name string) (string, error) {
	if _, err := os.Lstat(workspace.Abs(name)); err == nil || name == filepath.Dir(name) {
		return resolveDir(name)
	}
	parent, err := c.makeDirs(filepath.Dir(name))
	if err != nil {
		return "", err
	}
	path := filepath.Join(parent, filepath.Base(name))
	return path, c.done(os.Mkdir(path, 0o755), func() error { return os.Remove(path) })
}

// resolveDir returns the real path of a directory, which must be in the workspace.
func resolveDir(name string) (string, error) {
	if info, err := os.Stat(workspace.Abs(name)); err != nil || !info.IsDir() {
		return "", conflict("%q is not a directory", name)
	}
	path, err := filepath.EvalSymlinks(workspace.Abs(name))
	if err == nil && !strings.HasPrefix(path+"/", workspace.Dir+"/") {
		err = conflict("%q leads out of %s", name, workspace.Dir)
	}
	return path, err
}

// locate finds an entry of the workspace. It follows the links above the entry, but not the entry itself.
func locate(name string) (path string, _ fs.FileInfo, _ error) {
	info, err := os.Lstat(workspace.Abs(name))
	if errors.Is(err, syscall.ENOTDIR) {
		err = &fs.PathError{Op: "lstat", Path: workspace.Abs(name), Err: syscall.ENOENT}
	}
	if err != nil {
		return "", nil, err
	}
	dir, err := resolveDir(filepath.Dir(name))
	return filepath.Join(dir, filepath.Base(name)), info, err
}

// conflict returns the error for a change that does not fit what is in the workspace.
func conflict(format string, args ...any) error {
	return &wire.Error{Message: fmt.Sprintf(format, args...), Errno: syscall.EEXIST}
}
