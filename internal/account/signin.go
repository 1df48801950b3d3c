package account

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/storage/db"
)

const (
	linkLifetime   = time.Hour
	signInLifetime = 7 * 24 * time.Hour
	signInPrefix   = "bsi."
)

// signInHash mixes in the admin key, so that changing that key signs every browser out.
func (s *Service) signInHash(secret string) string { return hash(hash(s.cfg.AdminKey) + secret) }

// NewSignIn returns a single-use code that a browser can exchange for a token with the rights of a key.
func (s *Service) NewSignIn(ctx context.Context, keyID string) (code string, expires time.Time, _ error) {
	code, expires = strings.ToLower(rand.Text()), db.Now().Add(linkLifetime)
	return code, expires, s.cfg.DB.CreateSignIn(ctx, s.signInHash(code), keyID, expires)
}

// SignIn exchanges a code for a token.
func (s *Service) SignIn(ctx context.Context, code string) (token string, expires time.Time, _ error) {
	token, expires = signInPrefix+strings.ToLower(rand.Text()), db.Now().Add(signInLifetime)
	opened, err := s.cfg.DB.OpenSignIn(ctx, s.signInHash(code), s.signInHash(token), expires)
	if err == nil && !opened {
		err = fault.Unauthorized.New("link_expired", `This sign-in link has been used, or is over an hour old. "berth console" prints a new one.`)
	}
	return token, expires, err
}

// SignOut invalidates a sign-in and all that it has issued, and cancels its open requests. It does nothing if who is a plain key.
func (s *Service) SignOut(ctx context.Context, who Issuer) error {
	if who.SignIn == "" {
		return nil
	}
	defer s.cfg.PubSub.Publish(cluster.Revoked, "")
	defer s.cancelRequests(func(i Issuer) bool { return i == who }, errSignedOut)
	return s.cfg.DB.DeleteSignIn(ctx, who.SignIn)
}
