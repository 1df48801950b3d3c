package native

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/fault"
)

func (s *server) consoleRoutes() []route {
	return []route{
		{pattern: "POST /v1/sign-in/links", id: "createSignInLink", summary: "Make a link that opens the console once", handler: s.createSignInLink, status: http.StatusCreated, reply: berth.SignInLink{}},
		{
			pattern: "POST /v1/sign-in", id: "signIn", summary: "Change a link's code for a token. It needs no key",
			handler: s.signIn, open: true, body: berth.SignIn{}, reply: berth.Token{},
		},
		{pattern: "DELETE /v1/sign-in", id: "signOut", summary: "End the request's own sign-in", handler: s.signOut, status: http.StatusNoContent},
		{pattern: "GET /v1/agents", id: "listAgents", summary: "List the named agents", handler: s.listAgents, reply: berth.AgentList{}},
		{
			pattern: "POST /v1/agents/{name}/build", id: "buildAgent", summary: "Build a named agent, and stream the log",
			handler: s.buildAgent, guard: s.AdminOnly, body: berth.AgentBuildOptions{}, reply: lines{berth.BuildEvent{}},
		},
	}
}

func (s *server) createSignInLink(w http.ResponseWriter, r *http.Request) error {
	if account.IsSignIn(api.Bearer(r)) { // It could renew itself for ever.
		return fault.Forbidden.New("token_not_allowed", "A link needs a key, and not a browser's sign-in.")
	}
	code, expires, err := s.Accounts.NewSignIn(r.Context(), api.CallerOf(r.Context()).KeyID)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	return api.WriteJSON(w, http.StatusCreated, berth.SignInLink{URL: SignInURL(s.Origin(r), code), ExpiresAt: expires})
}

// SignInURL has the code in its fragment, which reaches no proxy's log.
func SignInURL(origin, code string) string { return origin + "/#/sign-in/" + code }

func (s *server) signIn(w http.ResponseWriter, r *http.Request) error {
	var q berth.SignIn
	body, err := api.ReadJSON(w, r, 1<<10) // Anyone can send it.
	if err == nil {
		err = s.Schemas.Decode(body, &q)
	}
	if err != nil {
		return err
	}
	token, expires, err := s.Accounts.SignIn(r.Context(), q.Code)
	w.Header().Set("Cache-Control", "no-store")
	return api.Reply(w, berth.Token{Token: token, ExpiresAt: expires}, err)
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, s.Accounts.SignOut(r.Context(), api.Bearer(r)))
}

func (s *server) listAgents(w http.ResponseWriter, _ *http.Request) error {
	return api.Reply(w, berth.AgentList{Agents: each(slices.Sorted(maps.Keys(s.Agents)), func(name string) berth.AgentInfo {
		a := s.Agents[name]
		return berth.AgentInfo{Name: name, CLI: a.Build.CLI, Model: a.Chat.Model, Steps: len(a.Build.Steps), SnapshotID: a.SnapshotID()}
	})}, nil)
}

func (s *server) buildAgent(w http.ResponseWriter, r *http.Request) error {
	var opts berth.AgentBuildOptions
	a, err := s.Agent(r.PathValue("name"))
	if err := cmp.Or(err, s.readBody(w, r, &opts)); err != nil {
		return err
	}
	return s.streamBuild(w, r, func(log func(build.Entry)) (build.Result, error) {
		return s.BuildAgent(r.Context(), a, opts.NoCache, log)
	})
}
