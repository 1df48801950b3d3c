package guest

import (
	"context"
	"errors"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/guest/wire"
	"github.com/berth/berth/internal/storage/fs/overlay"
	"github.com/berth/berth/internal/storage/fs/patch"
)

// maxScanned bounds the paths that a scan keeps in memory.
const maxScanned = 100_000

var stampSeed = maphash.MakeSeed()

// A scan is the workspace at one time, as far as git would see it.
type scan struct {
	began  time.Time
	stamps map[string]stamp // by path
	rest   uint64           // the sum of the stamps past maxScanned
	dirs   []string         // absolute; they stop at one more than maxWatches
}

// A stamp changes when a file is written. A directory's does not change with its entries.
type stamp struct {
	identity uint64 // a hash of its path, mode, inode and size
	ctime    int64
}

func scanWorkspace(ctx context.Context) (*scan, error) {
	s := &scan{began: time.Now(), stamps: make(map[string]stamp), dirs: []string{workspace.Dir}}
	info, err := os.Lstat(workspace.Dir)
	if err != nil || !info.IsDir() {
		return s, nil //nolint:nilerr // A workspace that has gone has no files.
	}
	return s, patch.EachVisible(overlay.Merge(liveNode{workspace.Dir, info}), ".", func(name string, entry overlay.View) error {
		node := entry.Top().(liveNode)
		switch {
		case strings.HasPrefix(path.Base(name), writePrefix):
			return fs.SkipDir
		case len(s.stamps) < maxScanned:
			s.stamps[name] = node.stamp()
		default:
			s.rest += maphash.Comparable(stampSeed, node.stamp())
		}
		if entry.IsDir() && len(s.dirs) <= maxWatches {
			s.dirs = append(s.dirs, node.path)
		}
		return ctx.Err()
	})
}

// since returns what has changed since an earlier scan, which is nil for the first.
func (s *scan) since(old *scan) wire.Changes {
	if old == nil || old.rest != s.rest {
		return wire.Changes{Reset: true}
	}
	exists := make(map[string]bool)
	// Under gVisor, a file's times shift a little when it leaves the cache. Those of a write would be recent.
	recent := old.began.Add(-2 * clockTick).UnixNano()
	for name, now := range s.stamps {
		if was := old.stamps[name]; now.identity != was.identity || now.ctime != was.ctime && now.ctime >= recent {
			exists[name] = true
		}
	}
	for name := range old.stamps {
		if _, seen := s.stamps[name]; seen {
			continue
		}
		if _, err := os.Lstat(workspace.Abs(name)); err != nil { // Otherwise it is now ignored, or is back for the next scan.
			exists[name] = false
		}
	}
	return wire.Changes{Exists: exists}
}

// A liveNode is an [overlay.Node] of the sandbox's own filesystem. What is deleted while it is read counts as missing.
type liveNode struct {
	path string
	info fs.FileInfo
}

func (n liveNode) stamp() stamp {
	type identity struct {
		path  string
		mode  fs.FileMode
		inode uint64
		size  int64
	}
	id, ctime := identity{path: n.path, mode: n.info.Mode()}, int64(0)
	if stat := n.info.Sys().(*syscall.Stat_t); !n.info.IsDir() {
		id.inode, id.size, ctime = stat.Ino, stat.Size, stat.Ctim.Nano()
	}
	return stamp{maphash.Comparable(stampSeed, id), ctime}
}

func (n liveNode) Info() overlay.Info {
	info := overlay.Info{Mode: n.info.Mode(), Size: n.info.Size()}
	if info.Mode.Type() == fs.ModeSymlink {
		info.Target, _ = os.Readlink(n.path)
	}
	return info
}

func (n liveNode) Child(name string) (overlay.Node, error) {
	info, err := os.Lstat(n.path + "/" + name)
	if err != nil {
		return nil, unlessMissing(err)
	}
	return liveNode{n.path + "/" + name, info}, nil
}

func (n liveNode) Names() ([]string, error) {
	dir, err := os.OpenFile(n.path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, unlessMissing(err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	return names, unlessMissing(err)
}

func (n liveNode) Open() (io.ReadSeekCloser, error) { return openForReading(n.path) }

// unlessMissing drops the errors of a path that has gone, or that cannot be reached.
func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil
	}
	return err
}
