package standalone

import (
	"context"

	"github.com/berth/berth/internal/storage/db"
)

// Restore resumes a sandbox whose files are only in its current snapshot, as after a rollback, so that a chat can adopt it.
func (s *Service) Restore(ctx context.Context, id string) error {
	b, err := s.Get(ctx, id)
	if err != nil || b.hasFiles() || b.CurrentSnapshotID == "" {
		return err
	}
	return s.OnOwner(ctx, id, func() error {
		_, _, err := s.Resume(ctx, id)
		return err
	})
}

// Surroundings returns the network and the variables that a sandbox's processes have, or would have if it were resumed, for a chat that adopts it.
func Surroundings(ctx context.Context, database *db.DB, secret, id string) (Network, map[string]string, error) {
	record, err := database.Standalone(ctx, id)
	if err != nil {
		return Network{}, nil, err
	}
	b := newVault(secret).load(record)
	if b.Stopped() {
		return b.Network, b.Env, b.checkSecrets()
	}
	return b.Session.Network, b.Env, b.checkSecrets()
}
