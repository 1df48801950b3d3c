package api

import (
	"cmp"
	"context"
	"crypto/hmac"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/fault"
)

// Origin returns the server's address, as clients know it.
func (b Backend) Origin(r *http.Request) string {
	if r.TLS != nil {
		return cmp.Or(b.PublicURL, "https://"+r.Host)
	}
	return cmp.Or(b.PublicURL, "http://"+r.Host)
}

// Link returns a URL by which anyone can get one of the server's paths, for a time, and while r's issuer lasts.
func (b Backend) Link(r *http.Request, escapedPath string, lifetime time.Duration) string {
	// Rounded, so that reading the log twice mostly gives the same links.
	step := lifetime / 8
	expires := strconv.FormatInt(time.Now().Truncate(step).Add(step+lifetime).Unix()+1, 10)
	name, _ := url.PathUnescape(escapedPath)
	return fmt.Sprintf("%s%s?expires=%s&signature=%s", b.Origin(r), escapedPath, expires, b.linkSignature(CallerOf(r.Context()).Issuer, name, expires))
}

// linkSignature begins with the issuer and a dot, but for the admin key's.
func (b Backend) linkSignature(by account.Issuer, path, expires string) string {
	if by == account.Admin {
		return b.Secrets.sign(by, path, expires)
	}
	return by.String() + "." + b.Secrets.sign(by, by.String()+" "+path, expires)
}

// checkLink refuses a path and query that are not those of a link that is still good.
func (b Backend) checkLink(ctx context.Context, path string, query url.Values) error {
	by := account.Admin
	if name, _, ok := strings.Cut(query.Get("signature"), "."); ok {
		by = account.ParseIssuer(name)
	}
	if !hmac.Equal([]byte(query.Get("signature")), []byte(b.linkSignature(by, path, query.Get("expires")))) {
		return fault.Unauthorized.New("unauthorized", "The link's signature is wrong.")
	}
	if expires, _ := strconv.ParseInt(query.Get("expires"), 10, 64); time.Now().Unix() >= expires {
		return fault.Unauthorized.New("link_expired", "The link has expired. Read the chat's events again for a new one.")
	}
	_, err := b.Accounts.Check(ctx, by)
	return err
}

// Linkable lets a request through to next if it has a key, or is a link, which [IsLink] then says.
func (b Backend) Linkable(next Handler) Handler {
	withKey := b.Authenticated(next)
	return func(w http.ResponseWriter, r *http.Request) error {
		if !IsLink(r) {
			return withKey(w, r)
		}
		if err := b.checkLink(r.Context(), r.URL.Path, r.URL.Query()); err != nil {
			return err
		}
		w.Header().Set("Access-Control-Allow-Origin", "*") // The link is all the right that a page needs.
		w.Header().Set("Cache-Control", "no-store")        // A copy would outlast it.
		return next(w, r)
	}
}

// IsLink reports whether a request that [Backend.Linkable] has let through opens its path, whoever's that is.
func IsLink(r *http.Request) bool { return r.URL.Query().Has("signature") }
