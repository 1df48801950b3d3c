package snapshot

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// The files of a data directory that [Store.Backup] writes.
const (
	DatabaseFile = "berth.db"
	BlobsFile    = "blobs.db"
)

// Backup copies the database, and all layers and checkpoints that it refers
// to, into dir. Work may go on meanwhile.
func (s *Store) Backup(ctx context.Context, dir string) error {
	w := s.NewWriter()
	defer w.Close()
	w.keepLayer(everyLayer)
	err := s.checkpoints.Backup(ctx, filepath.Join(dir, BlobsFile), func() error { return s.db.Backup(ctx, filepath.Join(dir, DatabaseFile)) })
	if err != nil {
		return err
	}
	// cp keeps whiteouts, marks, owners, hard links and holes.
	cp := exec.CommandContext(ctx, "cp", "--archive", "--preserve=xattr", "--reflink=auto", "--", s.layers, dir+string(os.PathSeparator))
	if out, err := cp.CombinedOutput(); err != nil {
		return fmt.Errorf("cp: %w: %s", err, out)
	}
	return nil
}
