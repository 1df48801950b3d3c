package account

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/tenant"
)

// A watch is a request that must end if its key is revoked.
type watch struct {
	keyID, secret string
	cancel        context.CancelCauseFunc
}

// Enter begins a request whose secret stands for a key, or if chatKey is set, for one of its
// chat tokens. The context is for the key's tenant, and ends at a revocation or a sign-out.
func (s *Service) Enter(ctx context.Context, secret, keyID, chatKey string) (_ context.Context, leave func(), err error) {
	w := &watch{keyID: keyID, secret: secret}
	ctx, w.cancel = context.WithCancelCause(ctx)
	s.mu.Lock()
	s.watched[w] = true // before the key is read, so that no revocation falls in between
	s.mu.Unlock()
	leave = func() {
		w.cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watched, w)
	}

	k, actor := adminKey, keyID
	if keyID != AdminKeyID {
		k, err = s.cfg.DB.Key(ctx, keyID)
	}
	if fault.NotFound.Is(err) || !k.RevokedAt.IsZero() {
		err = errRevoked
	}
	if chatKey != "" {
		actor = "a chat token of " + keyID
	}
	if err != nil {
		leave()
	}
	return withActor(tenant.With(ctx, k.Tenant), actor), leave, err
}

// cut ends some of the requests that are under way.
func (s *Service) cut(which func(*watch) bool, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watched {
		if which(w) {
			w.cancel(cause)
		}
	}
}

// Recheck ends the requests whose key or sign-in has been ended at another node.
func (s *Service) Recheck(ctx context.Context) error {
	keys, signIns := make(map[string]bool), make(map[string]bool)
	s.mu.Lock()
	for w := range s.watched {
		if keys[w.keyID] = true; IsSignIn(w.secret) {
			signIns[w.secret] = true
		}
	}
	s.mu.Unlock()
	revoked, err := s.cfg.DB.RevokedKeys(ctx, slices.Collect(maps.Keys(keys)))
	s.cut(func(w *watch) bool { return slices.Contains(revoked, w.keyID) }, errRevoked)
	for token := range signIns {
		if _, err := s.Identify(ctx, token); errors.Is(err, errUnknownKey) {
			s.cut(func(w *watch) bool { return w.secret == token }, errUnknownKey)
		}
	}
	return err
}
