// Package preview serves a sandbox's own web servers, each at the root of an
// origin that is not the API's. A signed link sets the cookie that opens one.
package preview

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

const cookieName = "berth-preview"

var errNoLink = fault.Unauthorized.New("link_expired", "This preview needs its link, or that has expired. Ask for a new one.")

// Config is what previews need.
type Config struct {
	api.Links
	Chats     *chat.Service
	Ownership cluster.Ownership
}

type server struct{ Config }

// Register adds the preview handler for every path. mux must receive only the requests for which [api.IsPreview] is true.
func Register(mux *api.Mux, cfg Config) {
	mux.Handle("/{preview...}", (&server{cfg}).serve, func(w http.ResponseWriter, f *fault.Error) {
		w.Header().Set("Cache-Control", "no-store")
		http.Error(w, "berth: "+f.Message, api.Status(f))
	})
}

func (s *server) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == api.PreviewPath {
		return s.open(w, r)
	}
	p, err := s.admit(r)
	if err != nil {
		return err
	}
	ctx, leave, err := s.Accounts.Enter(r.Context(), p.Issuer, p.ChatKey)
	if err != nil {
		return err
	}
	defer leave()
	ctx, cancel := context.WithDeadline(ctx, p.Expires)
	defer cancel()
	c, err := s.Chats.Get(ctx, p.ChatID)
	if err == nil && c.Key != p.ChatKey {
		err = db.ErrChatDeleted
	}
	if err == nil {
		err = s.Ownership.Find(ctx, c.SandboxID)
	}
	if err := cmp.Or(err, s.Accounts.CheckPreviewRate(c.Key)); err != nil {
		return err
	}
	lease, err := s.Chats.Lease(ctx, c, fleet.Preview)
	if err != nil {
		return err
	}
	defer lease.Release()
	api.LimitReadStall(w, r)
	return forward(w, r.WithContext(ctx), lease.Sandbox, p)
}

// open moves the token from the URL into a cookie, so that the page's scripts and links cannot leak it.
func (s *server) open(w http.ResponseWriter, r *http.Request) error {
	token := r.URL.Query().Get("token")
	p, ok := s.OpenPreview(r, token)
	if !ok {
		return errNoLink
	}
	if _, err := s.Accounts.Check(r.Context(), p.Issuer); err != nil {
		return err
	}
	secure := strings.HasPrefix(s.Origin(r), "https:")
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: token, Path: "/", Expires: p.Expires, HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

// admit returns the preview that a request's cookie grants. Previews share a site, so browsers also send the
// cookie from another preview's page; of such requests, only navigations are allowed.
func (s *server) admit(r *http.Request) (api.Preview, error) {
	origin := r.Header.Get("Origin")
	_, from, _ := strings.Cut(origin, "://")
	foreign := strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site") && (r.Header.Get("Sec-Fetch-Dest") != "document" || r.Method != http.MethodGet)
	if foreign || origin != "" && !strings.EqualFold(from, r.Host) {
		return api.Preview{}, fault.Forbidden.New("origin_not_allowed", "Only its own pages can use a preview.")
	}
	for _, cookie := range r.CookiesNamed(cookieName) { // Another preview's script can add some.
		if p, ok := s.OpenPreview(r, cookie.Value); ok {
			return p, nil
		}
	}
	return api.Preview{}, errNoLink
}
