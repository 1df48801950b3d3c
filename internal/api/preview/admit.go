package preview

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

// A tab has the first cookie. A frame in another site has the second, which browsers keep apart for each site that frames it.
const (
	tabCookie   = "berth-preview"
	frameCookie = tabCookie + "-frame"
)

var (
	errNoLink  = fault.Unauthorized.New("link_expired", "This preview needs its link, or that has expired or been revoked. Ask for a new one.")
	errForeign = fault.Forbidden.New("origin_not_allowed", "Only its own pages can use a preview, and only those of its embed_origins can frame it.")
)

// load returns the preview with an id.
func (s *server) load(ctx context.Context, id string) (p api.Preview, _ error) {
	record, err := s.Records(ctx, id)
	if fault.NotFound.Is(err) {
		return p, errNoLink
	}
	if err != nil {
		return p, err
	}
	return p, json.Unmarshal(record.Settings, &p)
}

// redeem returns the preview that a token opens on r's origin.
func (s *server) redeem(r *http.Request, token string) (api.Preview, error) {
	grant, ok := s.OpenPreview(r, token)
	switch {
	case !ok:
		return api.Preview{}, errNoLink
	case grant.ID == "":
		return api.Preview{PreviewGrant: grant}, nil
	}
	return s.load(r.Context(), grant.ID)
}

// open moves the token from the URL into a cookie, so that the page's scripts and links cannot leak it. A frame comes
// back once more, to show that it has the cookie. One that does not is sent to the preview's secret origin.
func (s *server) open(w http.ResponseWriter, r *http.Request) error {
	token, to := r.URL.Query().Get("token"), cmp.Or(r.URL.Query().Get("path"), "/")
	p, err := s.redeem(r, token)
	if err == nil {
		_, err = s.Accounts.Check(r.Context(), p.Issuer)
	}
	if err = cmp.Or(err, api.CheckPreviewPath(to)); err != nil {
		return err
	}
	if r.URL.Path == checkPath {
		if len(p.EmbedOrigins) > 0 && !slices.ContainsFunc(r.Cookies(), func(c *http.Cookie) bool { return c.Value == token }) {
			to = "//" + s.SecretHost(r, p.PreviewGrant) + to
		}
	} else {
		cookie := http.Cookie{Name: tabCookie, Value: token, Path: "/", Expires: p.Expires, HttpOnly: true, SameSite: http.SameSiteLaxMode}
		cookie.Secure = strings.HasPrefix(s.Origin(r), "https:")
		if http.SetCookie(w, &cookie); len(p.EmbedOrigins) > 0 {
			cookie.Name, cookie.SameSite, cookie.Secure, cookie.Partitioned = frameCookie, http.SameSiteNoneMode, true, true
			http.SetCookie(w, &cookie)
		}
		if isFramedBy(r, p.EmbedOrigins) {
			to = checkPath + "?" + r.URL.RawQuery
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Location", to) // http.Redirect would clean the path.
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

// isFramedBy reports whether a request seems to be for a frame that may be there. Over plain HTTP, only its referrer tells.
func isFramedBy(r *http.Request, origins []string) bool {
	if dest := r.Header.Get("Sec-Fetch-Dest"); dest != "" {
		return dest == "iframe" && len(origins) > 0
	}
	from, err := url.Parse(r.Referer())
	return err == nil && slices.Contains(origins, from.Scheme+"://"+from.Host)
}

// admit finds the preview that a request's host or cookie opens. Previews share a site, so browsers also send the
// cookie from another preview's page; of such requests, only navigations are allowed.
func (s *server) admit(r *http.Request) (*visit, error) {
	origin, dest := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Dest")
	_, from, _ := strings.Cut(origin, "://")
	foreign := strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site")
	if foreign && (dest != "document" && dest != "iframe" || r.Method != http.MethodGet) || origin != "" && !strings.EqualFold(from, r.Host) {
		return nil, errForeign
	}
	if id := api.PreviewOfHost(r); id != "" {
		p, err := s.load(r.Context(), id)
		if err == nil && !hmac.Equal([]byte(strings.ToLower(r.Host)), []byte(s.SecretHost(r, p.PreviewGrant))) {
			err = errNoLink
		}
		return &visit{Preview: p}, err
	}
	refusal := error(errNoLink)
	inTab := r.CookiesNamed(tabCookie)
	for _, cookie := range slices.Concat(r.CookiesNamed(frameCookie), inTab) { // Another preview's script can add some.
		switch p, err := s.redeem(r, cookie.Value); {
		case err == nil && foreign && dest == "iframe" && len(p.EmbedOrigins) == 0:
			refusal = errForeign
		case !errors.Is(err, errNoLink):
			return &visit{Preview: p, partitioned: len(inTab) == 0}, err
		}
	}
	return nil, refusal
}
