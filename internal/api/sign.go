package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/berth/berth/internal/account"
)

// Secrets sign chat tokens, links and previews.
type Secrets struct {
	Lasting string // for what tenants' keys issue; unaffected by the admin key
	Admin   string // for what must end when the admin key is changed
}

// sign returns the signature of what an issuer hands out.
func (s Secrets) sign(by account.Issuer, subject, detail string) string {
	if by.EndsWithAdminKey() {
		return signature(s.Admin, subject, detail)
	}
	return signature(s.Lasting, subject, detail)
}

func signature(secret, subject, detail string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%q %q", subject, detail)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
