package account

import (
	"context"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

// A watch is a request that must end with its issuer.
type watch struct {
	issuer Issuer
	cancel context.CancelCauseFunc
}

// Enter begins a request of an issuer's, or if chatKey is set, of one of its chat
// tokens. The context is for the key's tenant, and ends at a revocation or a sign-out.
func (s *Service) Enter(ctx context.Context, issuer Issuer, chatKey string) (_ context.Context, leave func(), err error) {
	w := &watch{issuer: issuer}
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

	actor := issuer.KeyID
	if chatKey != "" {
		actor = "a chat token of " + actor
	}
	k, err := s.Check(ctx, issuer)
	if err != nil {
		leave()
	}
	return withActor(tenant.With(ctx, k.Tenant), actor), leave, err
}

// cut ends some of the requests that are under way.
func (s *Service) cut(which func(Issuer) bool, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watched {
		if which(w.issuer) {
			w.cancel(cause)
		}
	}
}

// Recheck ends the requests whose key or sign-in has been ended at another node.
func (s *Service) Recheck(ctx context.Context) error {
	keys, signIns := make(map[string]bool), make(map[string]bool)
	s.mu.Lock()
	for w := range s.watched {
		if keys[w.issuer.KeyID] = true; w.issuer.SignIn != "" {
			signIns[w.issuer.SignIn] = true
		}
	}
	s.mu.Unlock()
	revoked, err := s.cfg.DB.RevokedKeys(ctx, slices.Collect(maps.Keys(keys)))
	s.cut(func(i Issuer) bool { return slices.Contains(revoked, i.KeyID) }, errRevoked)
	for hash := range signIns {
		if _, err := s.cfg.DB.SignedIn(ctx, hash); fault.NotFound.Is(err) {
			s.cut(func(i Issuer) bool { return i.SignIn == hash }, errSignedOut)
		}
	}
	return err
}
