package api

import (
	"crypto/hmac"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/base/fault"
)

// Ticket returns a token that stands for r's key at r's path, and nowhere else. It is signed, and not stored:
//
//	ISSUER.EXPIRY.SIGNATURE
func (a Auth) Ticket(r *http.Request, lifetime time.Duration) string {
	return a.ticket(r, CallerOf(r.Context()).Issuer, time.Now().Add(lifetime).Unix())
}

func (a Auth) ticket(r *http.Request, by account.Issuer, expires int64) string {
	claims := fmt.Sprint(by, ".", expires)
	return claims + "." + a.Secrets.sign(by, "ticket", claims+" "+r.URL.Path)
}

// Ticketed lets a request through to next only if its query's token is an [Auth.Ticket] for its path. The ticket's
// expiry does not end a request that has begun, but the revocation of its key does.
func (a Auth) Ticketed(next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		token := r.URL.Query().Get("token")
		issuer, rest, _ := strings.Cut(token, ".")
		expiry, _, _ := strings.Cut(rest, ".")
		by := account.ParseIssuer(issuer)
		expires, _ := strconv.ParseInt(expiry, 10, 64)
		if !hmac.Equal([]byte(token), []byte(a.ticket(r, by, expires))) || time.Now().Unix() >= expires {
			return fault.Unauthorized.New("unauthorized", "The query's token is missing, has expired, or is for another URL.")
		}
		return a.serveAs(Caller{Issuer: by}, next, w, r)
	}
}
