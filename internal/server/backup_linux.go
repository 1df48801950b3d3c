package server

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/server/datadir"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/snapshot"
)

// backUp copies all of dir's durable data to a new data directory, dest. dest appears atomically.
func backUp(ctx context.Context, dir datadir.Dir, snapshots *snapshot.Store, dest string) error {
	dest = filepath.Clean(dest)
	if _, err := os.Lstat(dest); err == nil {
		return fault.Conflict.New("backup_exists", "%s exists already.", dest)
	}
	if !filepath.IsAbs(dest) || strings.HasPrefix(dest, string(dir)+"/") || strings.HasPrefix(dest, "/usr/") {
		return fault.BadRequest("A backup's path must be absolute, and outside the data directory and /usr.")
	}
	tmp, err := os.MkdirTemp(filepath.Dir(dest), filepath.Base(dest)+".partial")
	if err != nil {
		return fault.BadRequest("A backup cannot be made there: %v.", err)
	}
	err = errors.Join(snapshots.Backup(ctx, tmp), dir.CopyIdentity(datadir.Dir(tmp)), layer.Sync(tmp))
	if err == nil {
		err = errors.Join(os.Rename(tmp, dest), layer.Sync(dest))
	}
	if err := errors.Join(err, layer.Remove(tmp)); err != nil {
		return fault.Failed.New("backup_failed", "The backup failed: %v.", err)
	}
	return nil
}
