package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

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
