package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/storage/snapshot"
)

// prepareSnapshots creates the default snapshot if need be, and returns the snapshot id for chats that name none.
func (s *Server) prepareSnapshots(ctx context.Context, base build.Base) (string, error) {
	defer s.cfg.Progress("")
	base.Progress = s.cfg.Progress
	snap, err := base.Default(ctx)
	if err != nil {
		return "", fmt.Errorf("make the default snapshot: %w", err)
	}
	base.Snapshots.SetDefault(snap.ID)
	id := cmp.Or(s.cfg.variable("SANDBOX_SNAPSHOT_ID"), snapshot.DefaultID)
	base.Snapshots.Pin(id)
	if _, err := base.Snapshots.Get(ctx, id); err != nil {
		slog.Warn("SANDBOX_SNAPSHOT_ID names no snapshot, so chats that name none will be refused", "id", id)
	}
	return id, nil
}

// cacheDir returns where downloads are kept for all of a user's data directories.
func (s *Server) cacheDir() string {
	if path, err := filepath.Abs(s.cfg.Getenv("BERTH_CACHE_DIR")); err == nil && s.cfg.Getenv("BERTH_CACHE_DIR") != "" {
		return path
	}
	if user, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(user, "berth"), 0o700) == nil {
		return filepath.Join(user, "berth")
	}
	return s.Dir.Join("cache")
}
