package standalone

import (
	"context"
	"time"

	"github.com/berth/berth/internal/storage/db"
)

// TakeSnapshot stops a sandbox, and keeps its files as a snapshot for lifetime, or for ever if that is zero.
func (s *Service) TakeSnapshot(ctx context.Context, id string, lifetime time.Duration) (snap db.Snapshot, record db.Standalone, err error) {
	ctx = context.WithoutCancel(ctx)
	record, err = s.manage(ctx, id, func(m *managed) error {
		if err := s.park(ctx, id); err != nil {
			return err
		}
		writer := s.cfg.Snapshots.NewWriter()
		defer writer.Close()
		err := m.lease.Checkpoint(ctx, func(files db.Snapshot, err error) error {
			if err != nil {
				return err
			}
			if files.SandboxID = id; lifetime > 0 {
				files.ExpiresAt = db.Now().Add(lifetime)
			}
			snap, err = writer.Flatten(ctx, files)
			return err
		})
		if err != nil {
			return err
		}
		return s.stop(ctx, m)
	})
	return snap, record, err
}
