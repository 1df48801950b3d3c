package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// sandbox makes a plain sandbox that ends with the test.
func (s *server) sandbox(t *testing.T, opts berth.SandboxOptions) *berth.Sandbox {
	t.Helper()
	box := tb.Must(s.NewSandbox(t.Context(), opts))(t)
	t.Cleanup(func() { s.request(t, "DELETE", "/v1/sandboxes/"+box.ID, "") })
	return box
}

func (s *server) sandboxNames(t *testing.T, filter berth.SandboxFilter) (names []string) {
	for _, box := range yielded(t, s.Sandboxes(t.Context(), filter)) {
		names = append(names, box.Name)
	}
	return names
}

func TestSandboxRoutes(t *testing.T) {
	t.Parallel()
	s := sharedServer(t).as(t, unique())
	useSandboxRoutes(t, s, s)
}

// useSandboxRoutes makes a sandbox through one server, and takes it through its life on another, which may be the same.
func useSandboxRoutes(t *testing.T, maker, s *server) {
	const name = "my box?#%é"
	ctx := t.Context()
	made := maker.sandbox(t, berth.SandboxOptions{Name: name, Env: map[string]string{"A": "1", "B": "2"}, Tags: map[string]string{"a": "1", "b": "2"}, Ports: []int{3000}})
	tb.Equal(t, "the defaults", fmt.Sprint(made.Status, made.Persistent, made.TimeoutSeconds, made.Session.Number), fmt.Sprint(berth.SandboxRunning, true, 300, 1))
	box := tb.Must(s.Sandbox(ctx, name))(t)
	tb.Equal(t, "by its name", []string{box.ID, box.Routes[0].Subdomain}, []string{made.ID, made.Routes[0].Subdomain})
	tb.Equal(t, "the list", s.sandboxNames(t, berth.SandboxFilter{NamePrefix: name}), []string{name})

	patched := tb.Must(box.Update(ctx, berth.SandboxPatch{
		TimeoutSeconds: 600, Env: map[string]*string{"A": nil, "C": new("3")}, Tags: map[string]*string{"a": nil}, Ports: []int{}, Network: berth.Network{berth.NetworkNone},
		Services: []berth.Service{{Name: "idle", Cmd: "sleep", Args: []string{"1000"}}}, Retention: &berth.Retention{Keep: 9, TTLSeconds: new(7200)},
	}))(t)
	tb.Equal(t, "patched", marshal([]any{patched.EnvNames, patched.Tags, patched.Routes, patched.Network, patched.Retention}), `[["B","C"],{"b":"2"},[],["none"],{"ttl_seconds":7200,"keep":9}]`)
	tb.Equal(t, "after an empty patch", marshal(tb.Must(box.Update(ctx, berth.SandboxPatch{}))(t).Retention), marshal(patched.Retention))
	tb.Equal(t, "the variables", inBox(t, box, `echo one > word; echo "$A$B$C"`), "23")
	tb.Equal(t, "extended", tb.Must(box.Extend(ctx, time.Minute))(t).Session.ExpiresAt.Sub(made.Session.StartedAt), 6*time.Minute)

	fork := tb.Must(box.Fork(ctx, berth.SandboxForkOptions{Name: "fork", SandboxPatch: berth.SandboxPatch{Persistent: new(false), Env: map[string]*string{"B": new("4")}}}))(t)
	tb.Equal(t, "the fork", fmt.Sprint(fork.Name, fork.Persistent, fork.Tags, inBox(t, fork, `cat word; echo "$B$C"`)), "forkfalse map[b:2]one\n43")
	tb.Equal(t, "its services", tb.Must(fork.Services(ctx))(t)[0].Name, "idle")
	tb.Must(fork.Stop(ctx))(t)
	_, err := fork.Resume(ctx)
	refused(t, err, 409, "snapshot_not_found", "not persistent")
	tb.Check(t, fork.Delete(ctx))

	first := tb.Must(box.TakeSnapshot(ctx, berth.SnapshotOptions{TTLSeconds: new(0)}))(t)
	tb.Equal(t, "the snapshot", []any{first.SandboxID, first.ParentID, first.Automatic, first.InUse, first.ExpiresAt.IsZero()}, []any{box.ID, "", false, true, true})
	_, err = box.Extend(ctx, time.Minute)
	refused(t, err, 409, "sandbox_stopped")
	for range 2 {
		session := tb.Must(box.Resume(ctx))(t).Session
		tb.Equal(t, "resumed", fmt.Sprint(session.Number, session.ExpiresAt.Sub(session.StartedAt)), "2 10m0s")
	}
	inBox(t, box, "echo two > word")
	for range 2 {
		tb.Equal(t, "stopped", tb.Must(box.Stop(ctx))(t).Status, berth.SandboxStopped)
	}
	snaps := yielded(t, box.Snapshots(ctx))
	tb.Equal(t, "the stop's snapshot", []any{len(snaps), snaps[0].ParentID, snaps[0].Automatic, snaps[0].ExpiresAt.Sub(snaps[0].CreatedAt).Round(time.Minute)}, []any{2, first.ID, true, 2 * time.Hour})
	tb.Equal(t, "rolled back", tb.Must(box.Rollback(ctx, first.ID))(t).CurrentSnapshotID, first.ID)
	tb.Equal(t, "its files", inBox(t, box, "cat word"), "one")
	var reasons []string
	for _, session := range yielded(t, box.Sessions(ctx)) {
		reasons = append(reasons, session.StopReason)
	}
	tb.Equal(t, "the sessions' ends", reasons, []string{"", "requested", "snapshot"})

	tb.Check(t, box.Delete(ctx))
	refused(t, box.Delete(ctx), 404, "sandbox_not_found")
	_, err = s.Snapshot(ctx, snaps[0].ID)
	refused(t, err, 404, "snapshot_not_found")
	tb.Equal(t, "from the snapshot that is left", inBox(t, s.sandbox(t, berth.SandboxOptions{Name: name, SnapshotID: first.ID}), "cat word"), "one")
}

func TestSandboxLists(t *testing.T) {
	t.Parallel()
	s, other := sharedServer(t).as(t, unique()), sharedServer(t).as(t, unique())
	tb.Must(s.sandbox(t, berth.SandboxOptions{Name: "a%1", Tags: map[string]string{"team": "x", "a]&b": "c=d"}}).Stop(t.Context()))(t)
	s.sandbox(t, berth.SandboxOptions{Name: "ab", Tags: map[string]string{"team": "x"}})
	twin := other.sandbox(t, berth.SandboxOptions{Name: "ab", Tags: map[string]string{"team": "x"}})
	chat := s.chat(t, berth.ChatOptions{})
	s.request(t, "POST", "/v1/sandboxes/"+chat.SandboxID+"/stop", "").is(t, 200, `"status":"stopped"`)
	say(t, chat, "TEXT") // So it runs again.
	for want, filter := range map[string]berth.SandboxFilter{
		chat.SandboxID + " ab a%1": {},
		chat.SandboxID + " ab":     {Status: berth.SandboxRunning},
		"ab a%1":                   {Tags: map[string]string{"team": "x"}},
		"a%1":                      {NamePrefix: "a%", Status: berth.SandboxStopped, Tags: map[string]string{"team": "x", "a]&b": "c=d"}},
		"":                         {NamePrefix: "A"},
	} {
		tb.Equal(t, fmt.Sprint(filter), strings.Join(s.sandboxNames(t, filter), " "), want)
	}
	tb.Equal(t, "a chat's", tb.Must(s.Sandbox(t.Context(), chat.SandboxID))(t).ChatID, chat.ID)
	next := s.request(t, "GET", "/v1/sandboxes?limit=2", "").lines(t)[0]["next"].(string)
	last := s.request(t, "GET", "/v1/sandboxes?limit=2&cursor="+url.QueryEscape(next), "").lines(t)[0]
	tb.Equal(t, "the last page", []any{len(last["sandboxes"].([]any)), last["next"]}, []any{1, nil})

	s.request(t, "DELETE", "/v1/sandboxes/ab", "").is(t, 204)
	tb.Equal(t, "another tenant's of that name", tb.Must(other.Sandbox(t.Context(), "ab"))(t).ID, twin.ID)
	other.request(t, "GET", "/v1/sandboxes/a%251", "").is(t, 404, "sandbox_not_found")
	other.request(t, "POST", "/v1/chats", `{"sandbox_id":"a%1"}`).is(t, 404, "sandbox_not_found")
}

func TestBadRequestsForSandboxes(t *testing.T) {
	t.Parallel()
	s := sharedServer(t).as(t, unique())
	s.sandbox(t, berth.SandboxOptions{Name: "box", Tags: map[string]string{"a": "b"}})
	before := s.request(t, "GET", "/v1/sandboxes", "").body
	for _, c := range []struct {
		request, body string
		status        int
		want          string
	}{
		{"POST ", `{"name":"box"}`, 409, "sandbox_exists"},
		{"POST ", `{"name":"a/b"}`, 422, "name must"},
		{"POST ", `{"name":"sbx_a"}`, 422, "name must"},
		{"POST ", `{"timeout":5}`, 422, "timeout"},
		{"POST ", `{"timeout_seconds":86401}`, 422, "timeout_seconds"},
		{"POST ", `{"ports":[0]}`, 422, "ports"},
		{"POST ", `{"resources":{"vcpus":2}}`, 422, "vcpus"},
		{"POST ", `{"resources":{"memory_mb":9007199254740992}}`, 422, "resources"},
		{"POST ", `{"retention":{"ttl_seconds":1e18}}`, 422, "ttl_seconds"},
		{"POST ", `{"env":{"A=B":"c"}}`, 422, "A=B"},
		{"POST ", `{"runtime":"cobol"}`, 422, "cobol"},
		{"POST ", `{"snapshot_id":"none"}`, 404, "snapshot_not_found"},
		{"POST ", `{"source":{}}`, 422, "source must"},
		{"POST ", `{"services":[{"name":"a","cmd":""}]}`, 422, "invalid_request"},
		{"POST ", `{"credentials":[{"url":"a","token":"b"}]}`, 422, "credential"},
		{"POST ", `{"network_rules":[{"host":"a.invalid","match":{"paths":{}}}]}`, 422, "paths"},
		{"POST ", `{"network_rules":[{"host":"a.invalid","match":{"path":{"regex":"("}}}]}`, 422, "a.invalid"},
		{"GET ?status=parked", "", 422, "parked"},
		{"GET ?tag=a", "", 422, "tags[KEY]"},
		{"GET ?limit=0", "", 422, "limit"},
		{"GET ?cursor=a", "", 422, "cursor"},
		{"GET ?name_prefix=%00%ff&tags[%00]=%ff", "", 200, `"sandboxes":[]`},
		{"GET /%00%ff", "", 404, "sandbox_not_found"},
		{"PATCH /box", `{"name":"other"}`, 422, "name"},
		{"PATCH /box", `{"tags":{"a":null},"ports":[70000]}`, 422, "ports"},
		{"POST /box/fork", `{"name":"box"}`, 409, "sandbox_exists"},
		{"POST /box/fork", `{"runtime":"node22"}`, 422, "runtime"},
		{"POST /box/extend", "", 422, "seconds"},
		{"POST /box/extend", `{"seconds":86400}`, 422, "at most"},
		{"POST /box/rollback", `{"snapshot_id":" "}`, 404, "snapshot_not_found"},
		{"POST /box/snapshots", `{"ttl_seconds":-1}`, 422, "ttl_seconds"},
	} {
		t.Run(c.request+" "+c.body, func(t *testing.T) {
			method, rest, _ := strings.Cut(c.request, " ")
			s.request(t, method, "/v1/sandboxes"+rest, c.body).is(t, c.status, c.want)
		})
	}
	for _, name := range []string{".", "..", "box/sessions"} {
		_, err := s.Sandbox(t.Context(), name)
		refused(t, err, 404, "sandbox_not_found")
	}
	tb.Equal(t, "afterwards", s.request(t, "GET", "/v1/sandboxes", "").body, before)
}

func TestASandboxsSourceAndSecrets(t *testing.T) {
	t.Parallel()
	g := newGitServer(t)
	g.sh(t, "repo shop; echo one > word; publish one; git archive -o $ROOT/shop.zip --prefix=top/ HEAD")
	s, credential, value := g.berth(t, "", onSQLite), g.credential(g.URL), unique()
	opts := berth.SandboxOptions{
		Name: "box", Source: &berth.Source{Git: &berth.GitSource{URL: g.URL + "/shop.git"}}, Credentials: []berth.Credential{credential},
		NetworkRules: []berth.NetworkRule{
			{Host: "*", Match: berth.RequestMatch{Path: berth.TextMatch{Exact: new("/ruled")}}, Response: &berth.RuleResponse{Status: 200, Body: "by the rule"}},
			{Host: "a.example.invalid", Headers: map[string]string{"X-Key": value}},
		},
	}
	_, err := s.NewSandbox(t.Context(), opts)
	refused(t, err, 403, "network_not_allowed")
	opts.Network = g.network()
	box, ask := s.sandbox(t, opts), "curl -sS "+g.URL+"/token"
	tb.Equal(t, "inside", inBox(t, box, "cat word; "+ask+"; curl -sS "+g.URL+"/ruled"), "one\nhas the token: true\nby the rule")
	zipped := s.sandbox(t, berth.SandboxOptions{
		Source: &berth.Source{Archive: &berth.ArchiveSource{URL: g.URL + "/files/shop.zip"}}, Network: g.network(), Credentials: opts.Credentials,
	})
	tb.Equal(t, "an archive", inBox(t, zipped, "cat word"), "one")
	tb.Must(zipped.Update(t.Context(), berth.SandboxPatch{Credentials: []berth.Credential{}}))(t)
	tb.Equal(t, "with the credential removed", inBox(t, zipped, ask), "has the token: false")

	tb.Must(box.Update(t.Context(), berth.SandboxPatch{Env: map[string]*string{"KEY": &value}}))(t)
	tb.Must(box.Stop(t.Context()))(t)
	tb.Equal(t, "in the next session", inBox(t, box, ask), "has the token: true")
	replies := s.request(t, "GET", "/v1/sandboxes", "").body + s.request(t, "GET", "/v1/sandboxes/box/sessions", "").body
	tb.Contains(t, "the replies", replies, `"env_names":["KEY"]`, `"header_names":["X-Key"]`, `"credential_urls":["`+g.URL+`"]`)
	for _, secret := range []string{value, credential.Token} {
		tb.Equal(t, "a secret is shown, or stored in the clear", strings.Contains(replies, secret) || s.holds(t, secret), false)
	}

	chat := s.chat(t, berth.ChatOptions{SandboxID: "box"})
	tb.Equal(t, "a chat that adopts it by name", chat.SandboxID+" "+shell(t, chat, ask), box.ID+" has the token: true")
	message := []object{{"id": "m", "role": "user", "parts": []object{{"type": "text", "text": "TEXT"}}}}
	s.request(t, "POST", "/v1/ai/chat", marshal(object{"id": chat.ID, "sandbox_id": "box", "messages": message})).is(t, 200, "[DONE]")
	refused(t, box.Delete(t.Context()), 409, "sandbox_has_chat", chat.ID)
}
