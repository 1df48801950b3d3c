package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/tail"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/snapshot"
)

const modulesDir = "/opt/berth/node_modules"

// toolsLayer returns the layer with the CLIs, and with Node if the base lacks it.
func (b Base) toolsLayer(ctx context.Context, writer *snapshot.Writer, forImage bool) (db.Layer, error) {
	node, err := FindNode(ctx)
	if err != nil {
		return db.Layer{}, err
	}
	id := "tools_" + hash(baseRevision, layer.HostFormat(), b.packages(), node, forImage)
	return writer.WriteLayer(id, func(w *layer.Writer) error {
		modules, err := b.install(ctx)
		if err != nil {
			return err
		}
		w.Share(modulesDir, modules)
		for _, cli := range b.CLIs {
			w.Symlink(path.Join(driver.BinDir, cli.Name), path.Join(modulesDir, cli.Executable))
		}
		node.write(w, forImage)
		return nil
	})
}

func (b Base) packages() []string {
	var specs []string
	for _, cli := range b.CLIs {
		specs = append(specs, cli.Package+"@"+cli.Version)
	}
	return specs
}

func (b Base) installDir() string {
	return filepath.Join(b.CacheDir, "clis-"+hash(driver.NPMArch(), b.packages()))
}

// install returns a node_modules with the CLIs. It is in the cache only once
// it is whole, so an interrupted install begins again, from npm's own cache.
func (b Base) install(ctx context.Context) (string, error) {
	dir := b.installDir()
	modules := filepath.Join(dir, "node_modules")
	if b.checkInstalled(modules) == nil {
		return modules, nil
	}
	b.Progress("Installing " + strings.Join(b.packages(), ", ") + " from npm (about 800 MB, once)")
	if err := os.MkdirAll(b.CacheDir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if b.checkInstalled(modules) == nil { // installed meanwhile by the process that had the lock
		return modules, nil
	}

	tmp := dir + ".partial"
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(tmp), os.Mkdir(tmp, 0o755)); err != nil {
		return "", err
	}
	if err := b.npmInstall(ctx, tmp); err != nil {
		return "", err
	}
	if err := errors.Join(makePublic(tmp), layer.Sync(tmp)); err != nil {
		return "", err
	}
	return modules, os.Rename(tmp, dir)
}

// npmInstall uses the machine's own npm, and so its registry and certificates.
func (b Base) npmInstall(ctx context.Context, dir string) error {
	// --ignore-scripts keeps the packages' code from running on the host.
	args := []string{"install", "--prefix", dir, "--ignore-scripts", "--include=optional", "--no-save", "--no-audit", "--no-fund", "--loglevel=error"}
	cmd := exec.CommandContext(ctx, "npm", append(args, b.packages()...)...)
	output := tail.New(2 << 10)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	runtime.LockOSThread() // Pdeathsig fires when the starting thread ends.
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("npm install: %w\n%s", errors.Join(err, ctx.Err()), output.Take())
	}
	modules := filepath.Join(dir, "node_modules")
	// Remove the lock file, which has the registry's URL and perhaps its password.
	return errors.Join(b.checkInstalled(modules), os.RemoveAll(filepath.Join(modules, ".package-lock.json")))
}

// checkInstalled checks that each CLI's executable exists. They are in optional packages, which npm silently skips if it cannot fetch them.
func (b Base) checkInstalled(modules string) error {
	for _, cli := range b.CLIs {
		if _, err := os.Stat(filepath.Join(modules, cli.Executable)); err != nil {
			return fmt.Errorf("npm did not install the program of %s@%s: %w", cli.Package, cli.Version, err)
		}
	}
	return nil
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
