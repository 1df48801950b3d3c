package install

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/storage/fs/du"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// lockPoll is how often a lock that another process holds is tried.
const lockPoll = 100 * time.Millisecond

// A Cache is a directory that all of a user's servers share. Each version of a package has an ID there:
//
//	clis/ID              the install, which appears whole. Sandboxes see clis, and nothing else.
//	installs/ID.partial  an install that is being made or removed
//	installs/ID.lock     locked by the process that makes or removes it
//	installs/ID.used     locked, shared, by each server that offers it. Its time is that of the last use.
type Cache string

const (
	partialSuffix = ".partial"
	lockSuffix    = ".lock"
	usedSuffix    = ".used"
)

func (c Cache) visible() string              { return filepath.Join(string(c), "clis") }
func (c Cache) private() string              { return filepath.Join(string(c), "installs") }
func (c Cache) dir(id string) string         { return filepath.Join(c.visible(), id) }
func (c Cache) aux(id, suffix string) string { return filepath.Join(c.private(), id+suffix) }

// plainWord matches a name or a version that is neither a path nor a URL, which may have a password.
var plainWord = regexp.MustCompile(`^\w[\w.+-]{0,63}$`)

// idOf returns the ID of cli's install. It begins with what it can show of the package.
func idOf(cli driver.Info) (id string) {
	for _, word := range []string{path.Base(cli.Package), cli.Version} {
		if plainWord.MatchString(word) {
			id += word + "-"
		}
	}
	sum := sha256.Sum256(driver.JSON([]string{driver.NPMArch(), cli.Package, cli.Version}))
	return fmt.Sprintf("%s%x", id, sum[:6])
}

// Describe returns a CLI's name and version, for people.
func Describe(cli driver.Info) string {
	title := cmp.Or(cli.Title, cli.Name)
	if plainWord.MatchString(cli.Version) {
		return title + " " + cli.Version
	}
	return title
}

// commandOf returns the name by which cli is run.
func commandOf(cli driver.Info) string { return cmp.Or(cli.Bin, cli.Name) }

// programIn returns cli's program in the install at dir. npm links each package's commands in .bin.
func programIn(dir string, cli driver.Info) string {
	return path.Join(dir, "node_modules", cmp.Or(cli.Executable, ".bin/"+commandOf(cli)))
}

// Program returns where cli's program is on the host, once it is installed.
func (c Cache) Program(cli driver.Info) string { return programIn(c.dir(idOf(cli)), cli) }

// Has reports whether cli is installed, or has no package to install.
func (c Cache) Has(cli driver.Info) bool { return cli.Package == "" || exists(c.Program(cli)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// create makes the cache's directories, which anyone may have deleted.
func (c Cache) create() error {
	if err := os.MkdirAll(c.private(), 0o700); err != nil {
		return err
	}
	err := os.Mkdir(c.visible(), 0o755)
	if err == nil {
		return os.Chmod(c.visible(), 0o755) // whatever the umask: a sandbox's root is not its owner
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// lock waits until no other process changes an install, and removes what an interrupted one has left.
func (c Cache) lock(ctx context.Context, id string) (*flock.Flock, error) {
	lock := flock.New(c.aux(id, lockSuffix))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if err := os.RemoveAll(c.aux(id, partialSuffix)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// install installs cli, unless it is there. An interrupted install begins again, from npm's own cache.
func (c Cache) install(ctx context.Context, cli driver.Info) error {
	if c.Has(cli) {
		return nil
	}
	if err := c.create(); err != nil {
		return err
	}
	id := idOf(cli)
	lock, err := c.lock(ctx, id)
	if err != nil {
		return err
	}
	defer lock.Close()
	if c.Has(cli) { // installed meanwhile by the process that had the lock
		return nil
	}
	partial := c.aux(id, partialSuffix)
	if err := npmInstall(ctx, partial, cli); err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	return publish(partial, c.dir(id))
}

// publish makes a tree durable and readable by all, and moves it to where sandboxes see it. What was there is damaged, and goes.
func publish(tree, to string) error {
	if err := errors.Join(makePublic(tree), layer.Sync(tree), os.RemoveAll(to)); err != nil {
		return err
	}
	return os.Rename(tree, to)
}

// makePublic undoes the umask, since the sandbox's root is not the files' owner.
func makePublic(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return os.Chmod(path, layer.PublicMode(info.Mode()))
	})
}

// fetched returns the bytes that an install of cli has written so far, whichever process makes it.
func (c Cache) fetched(cli driver.Info) int64 {
	var tally du.Tally
	_ = tally.AddTree(c.aux(idOf(cli), partialSuffix)) // A partial sum will do.
	return tally.Bytes
}
