package main

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/store"
)

// signingSecrets returns what signs chat tokens, links and previews. The first admin key signs with the
// link secret, and any other with one that is derived from both. So nodes that have the same key agree, in
// whatever order they start, and a server that is started with another key for a moment ends nothing for good.
func (s *server) signingSecrets(ctx context.Context, opts options, db *store.DB) (api.Secrets, error) {
	secret, err := s.linkSecret()
	if err != nil {
		return api.Secrets{}, err
	}
	if !opts.temporary { // A command's key may not be the one that its user serves with.
		if err := db.KeepFirstAdminKey(ctx, derive(secret, s.token, "berth admin key")); err != nil {
			return api.Secrets{}, err
		}
	}
	first, err := db.FirstAdminKey(ctx)
	if first == derive(secret, s.token, "berth admin key") {
		return api.Secrets{Lasting: secret, Admin: secret}, err
	}
	return api.Secrets{Lasting: secret, Admin: derive(secret, s.token, "berth admin links")}, err
}

func (s *server) linkSecret() (string, error) {
	if s.node == nil {
		return s.dir.EnsureLinkSecret()
	}
	key, err := hkdf.Key(sha256.New, []byte(sharedSecret()), nil, "berth links", sha256.Size)
	return string(key), err
}

// derive cannot fail, since its size is fixed.
func derive(secret, adminKey, purpose string) string {
	key, _ := hkdf.Key(sha256.New, []byte(secret), []byte(adminKey), purpose, sha256.Size)
	return hex.EncodeToString(key)
}
