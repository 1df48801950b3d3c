package guest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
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

// placing is held while a write checks its place and takes it, so that no other request's rename comes in between.
var placing sync.Mutex

// writeFile replaces a file in one step, once all of it has arrived. With a zero mode, a file that exists keeps its own.
func writeFile(conn *wire.Conn, req wire.Request) error {
	path, mode := req.Path, fs.FileMode(0o644)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		if err := checkRegular("write", path, info); err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	if req.Mode != 0 {
		mode = req.Mode
	}
	if err := checkCondition(path, req.If); err != nil { // before any directory is made
		return err
	}
	return receiveFile(conn, path, mode, func(tmp string) error {
		if req.If.NamesVersion() {
			defer stopAll()()
		}
		placing.Lock()
		defer placing.Unlock()
		if err := checkCondition(path, req.If); err != nil {
			return err
		}
		if len(req.If.Versions) > 0 && isOpenForWriting(path) { // What it goes on to write would be lost.
			return stale("a program is writing to it")
		}
		return os.Rename(tmp, path)
	})
}

func checkCondition(path string, c wire.Condition) error {
	if c.InWorkspace && !isInWorkspace(filepath.Dir(path)) {
		return conflict("a link leads out of %s", workspace.Dir)
	}
	switch _, err := os.Lstat(path); {
	case c.Missing && err == nil:
		return stale("it exists")
	case (c.Exists || len(c.Versions) > 0) && err != nil:
		return stale("it does not exist")
	case len(c.Versions) == 0:
		return nil
	}
	f, err := openForReading(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if version := versionOf(f); version == "" || !slices.Contains(c.Versions, version) {
		return stale("it has changed")
	}
	return nil
}

func stale(reason string) error { return &wire.Error{Message: reason, Errno: syscall.ESTALE} }

// isInWorkspace reports whether a directory is in the workspace, or would be if it were made.
func isInWorkspace(dir string) bool {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return dir != "/" && isInWorkspace(filepath.Dir(dir))
	}
	return strings.HasPrefix(resolved+"/", workspace.Dir+"/")
}

// versionOf returns the version of a regular file, or "" if it has none. It leaves the file's offset alone.
func versionOf(f *os.File) string {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > wire.MaxVersioned {
		return ""
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(f, 0, info.Size())); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// isOpenForWriting reports whether a process has a file open for writing; see proc_pid_fdinfo(5).
func isOpenForWriting(path string) bool {
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*") // The pattern is well formed.
	return slices.ContainsFunc(links, func(link string) bool {
		if target, _ := os.Readlink(link); target != path {
			return false
		}
		info, _ := os.ReadFile(strings.Replace(link, "/fd/", "/fdinfo/", 1))
		_, text, _ := strings.Cut(string(info), "flags:")
		var flags int
		_, _ = fmt.Sscanf(text, "%o", &flags)
		return flags&syscall.O_ACCMODE != syscall.O_RDONLY
	})
}
