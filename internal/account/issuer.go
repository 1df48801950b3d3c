package account

import (
	"context"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// An Issuer is whose rights a request has: a key's, perhaps through a browser's
// sign-in. The chat tokens, links and previews that it gets name it, and end with it.
type Issuer struct {
	KeyID  string
	SignIn string `json:",omitempty"` // the hash of its token, which opens nothing
}

// Admin is the admin key itself.
var Admin = Issuer{KeyID: AdminKeyID}

// String has no dot, and needs no escaping in a URL.
func (i Issuer) String() string { return strings.TrimSuffix(i.KeyID+"~"+i.SignIn, "~") }

// ParseIssuer undoes [Issuer.String].
func ParseIssuer(text string) (i Issuer) {
	i.KeyID, i.SignIn, _ = strings.Cut(text, "~")
	return i
}

// EndsWithAdminKey reports whether a change of the admin key ends the issuer.
func (i Issuer) EndsWithAdminKey() bool { return i.KeyID == AdminKeyID || i.SignIn != "" }

// Check returns the issuer's key, unless that has been revoked or the sign-in has ended.
func (s *Service) Check(ctx context.Context, i Issuer) (k db.Key, err error) {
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
