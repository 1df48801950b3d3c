package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// primedIn returns where the install at dir has the files that cli's Prime has written.
func primedIn(dir string, cli driver.Info) string {
	sum := sha256.Sum256([]byte(cli.Prime))
	return filepath.Join(dir, fmt.Sprintf("primed-%x", sum[:6]))
}

// prime adds to an install what its Prime writes, unless that is there.
func (in *Installer) prime(ctx context.Context, cli driver.Info) (err error) {
	cache, id := in.cfg.Cache, idOf(cli)
	primed := primedIn(cache.dir(id), cli)
	if cli.Prime == "" || cli.Package == "" || in.cfg.Runtime == nil || exists(primed) {
		return nil
	}
	lock, err := cache.lock(ctx, id)
	if err != nil {
		return err
	}
	defer lock.Close()
	if exists(primed) { // made meanwhile by the process that had the lock
		return nil
	}
	scratch, err := os.MkdirTemp(in.cfg.Scratch, "prime")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, layer.Remove(scratch)) }()
	written, err := in.runPrime(ctx, cli, scratch)
	if err != nil {
		return err
	}
	partial := cache.aux(id, partialSuffix)
	if err := os.CopyFS(partial, os.DirFS(written)); err != nil {
		return err
	}
	return publish(partial, primed)
}

// runPrime runs cli's Prime in a sandbox that has nothing of any tenant's, and returns where its workspace is on the host.
func (in *Installer) runPrime(ctx context.Context, cli driver.Info, scratch string) (string, error) {
	spec, err := build.Bare(scratch)
	if err != nil {
		return "", err
	}
	spec.Programs = in.Programs()
	box, err := sandbox.Start(ctx, in.cfg.Runtime, spec)
	if err != nil {
		return "", err
	}
	code, err := box.Run(ctx, sandbox.Command{Args: []string{"sh", "-ec", cli.Prime, box.Program(cli.Name)}})
	if err == nil && code != 0 {
		err = fmt.Errorf("its script exited with code %d", code)
	}
	written := layer.Path(sandbox.Upper(spec.Dir), sandbox.Workspace)
	if err := errors.Join(err, box.Close()); err != nil {
		return "", err
	}
	if info, err := os.Lstat(written); err != nil || !info.IsDir() { // A link would be followed on the host.
		return "", errors.New("its script wrote no files")
	}
	return written, nil
}
