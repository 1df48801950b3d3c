package native

import (
	"net/http"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

func (s *server) signInRoutes() []route {
	return []route{
		{pattern: "POST /v1/sign-in/links", id: "createSignInLink", summary: "Make a link that opens the console once", handler: s.createSignInLink, status: http.StatusCreated, reply: berth.SignInLink{}},
		{
			pattern: "POST /v1/sign-in", id: "signIn", summary: "Change a link's code for a token. It needs no key",
			handler: s.signIn, open: true, body: signIn{}, reply: berth.Token{},
		},
		{pattern: "DELETE /v1/sign-in", id: "signOut", summary: "End the request's own sign-in", handler: s.signOut, status: http.StatusNoContent},
	}
}

func (s *server) createSignInLink(w http.ResponseWriter, r *http.Request) error {
	if api.CallerOf(r.Context()).SignIn != "" { // Otherwise a sign-in could renew itself for ever.
		return fault.Forbidden.New("token_not_allowed", "A link needs a key, and not a browser's sign-in.")
	}
	code, expires, err := s.Accounts.NewSignIn(r.Context(), api.CallerOf(r.Context()).KeyID)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	return api.WriteJSON(w, http.StatusCreated, berth.SignInLink{URL: SignInURL(s.Origin(r), code), ExpiresAt: expires})
}

// SignInURL returns the console link for a code. The code is in the fragment, which no proxy logs.
func SignInURL(origin, code string) string { return origin + "/#/sign-in/" + code }

func (s *server) signIn(w http.ResponseWriter, r *http.Request) error {
	var q signIn
	if err := s.readBodyUpTo(w, r, 1<<10, &q); err != nil { // a small limit, since this route needs no key
		return err
	}
	token, expires, err := s.Accounts.SignIn(r.Context(), q.Code)
	w.Header().Set("Cache-Control", "no-store")
	return api.Reply(w, berth.Token{Token: token, ExpiresAt: expires}, err)
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, s.Accounts.SignOut(r.Context(), api.CallerOf(r.Context()).Issuer))
}
