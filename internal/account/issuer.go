package account

import (
	"context"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
)

// An Issuer is the key that authorises a request, possibly through a browser sign-in. Chat tokens, links and
// previews name their issuer, and stop working when it is revoked.
type Issuer struct {
	KeyID  string
	SignIn string `json:",omitempty"` // the hash of the sign-in's token; safe to expose
}

// Admin is the admin key itself.
var Admin = Issuer{KeyID: AdminKeyID}

// WebhookIssuer returns the issuer of the links that a webhook is sent. They outlast the key that made it, as it does.
func WebhookIssuer(id string) Issuer { return Issuer{KeyID: id} }

// String encodes the issuer. The result has no dot, and needs no escaping in a URL.
func (i Issuer) String() string { return strings.TrimSuffix(i.KeyID+"~"+i.SignIn, "~") }

// ParseIssuer undoes [Issuer.String].
func ParseIssuer(text string) (i Issuer) {
	i.KeyID, i.SignIn, _ = strings.Cut(text, "~")
	return i
}

// EndsWithAdminKey reports whether changing the admin key invalidates the issuer.
func (i Issuer) EndsWithAdminKey() bool { return i.KeyID == AdminKeyID || i.SignIn != "" }

// Check returns the issuer's key, unless that has been revoked or the sign-in has ended. A webhook has no key, and only needs to exist.
func (s *Service) Check(ctx context.Context, i Issuer) (k db.Key, err error) {
	if strings.HasPrefix(i.KeyID, db.WebhookPrefix) {
		if _, err = s.cfg.DB.Webhook(ctx, i.KeyID); fault.NotFound.Is(err) {
			err = errWebhookDeleted
		}
		return k, err
	}
	if k = adminKey; i.KeyID != AdminKeyID {
		k, err = s.cfg.DB.Key(ctx, i.KeyID)
	}
	if fault.NotFound.Is(err) || !k.RevokedAt.IsZero() {
		return k, errRevoked
	}
	if err == nil && i.SignIn != "" {
		_, err = s.cfg.DB.SignedIn(ctx, i.SignIn)
	}
	if fault.NotFound.Is(err) {
		return k, errSignedOut
	}
	return k, err
}

// CheckTenant fails if all of a tenant's keys have been revoked. That ends what it has made public with no issuer.
func (s *Service) CheckTenant(ctx context.Context, id string) error {
	if id == tenant.Operator {
		return nil
	}
	keys, err := s.cfg.DB.Keys(ctx, id)
	if err == nil && !slices.ContainsFunc(keys, func(k db.Key) bool { return k.RevokedAt.IsZero() }) {
		err = fault.NotFound.New("key_not_found", "The tenant %q has no key.", id)
	}
	return err
}
