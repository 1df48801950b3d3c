package server

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
)

// sealingSecret returns the key that encrypts the secrets in the database.
func (s *Server) sealingSecret() (string, error) {
	switch secret := s.cfg.variable("BERTH_SECRET"); {
	case secret == "":
		return s.Dir.EnsureSealingSecret()
	case len(secret) < 16:
		return "", errors.New("BERTH_SECRET must have at least 16 characters: openssl rand -hex 32 makes one")
	default:
		return secret, nil
	}
}

// signingSecrets returns the keys that sign chat tokens, links and previews. The first admin key that the database
// sees signs with the link secret itself, and any other with a key derived from both. So nodes with the same admin key
// agree in whatever order they start, and briefly running with another key does not permanently invalidate anything.
func (s *Server) signingSecrets(ctx context.Context, m mode, database *db.DB) (api.Secrets, error) {
	secret, err := m.linkSecret()
	if err != nil {
		return api.Secrets{}, err
	}
	if !s.cfg.Temporary { // A one-off command may have a different admin key from the real server.
		if err := database.KeepFirstAdminKey(ctx, derive(secret, s.AdminKey, "berth admin key")); err != nil {
			return api.Secrets{}, err
		}
	}
	first, err := database.FirstAdminKey(ctx)
	if first == derive(secret, s.AdminKey, "berth admin key") {
		return api.Secrets{Lasting: secret, Admin: secret}, err
	}
	return api.Secrets{Lasting: secret, Admin: derive(secret, s.AdminKey, "berth admin links")}, err
}

// derive cannot fail, since its size is fixed.
func derive(secret, adminKey, purpose string) string {
	key, _ := hkdf.Key(sha256.New, []byte(secret), []byte(adminKey), purpose, sha256.Size)
	return hex.EncodeToString(key)
}
