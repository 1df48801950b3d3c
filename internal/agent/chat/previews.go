package chat

import (
	"context"

	"github.com/berth/berth/internal/storage/db"
)

// The records of a chat's previews are the API's own, and only kept here.

// AddPreview stores a preview of c.
func (s *Service) AddPreview(ctx context.Context, c Chat, p db.Preview) error {
	p.ChatKey = c.Key
	return s.cfg.DB.CreatePreview(ctx, p)
}

// Previews returns those of c that have not expired, oldest first.
func (s *Service) Previews(ctx context.Context, c Chat) ([]db.Preview, error) {
	return s.cfg.DB.Previews(ctx, c.Key)
}

// Preview returns one of any tenant's.
func (s *Service) Preview(ctx context.Context, id string) (db.Preview, error) {
	return s.cfg.DB.Preview(ctx, id)
}

// DeletePreview revokes one of c's.
func (s *Service) DeletePreview(ctx context.Context, c Chat, id string) error {
	return s.cfg.DB.DeletePreview(ctx, c.Key, id)
}
