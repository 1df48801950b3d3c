package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// withProviders returns the flag for a berth.toml in which URL is the scripted model's.
func withProviders(t *testing.T, text string) string {
	return withConfig(t, strings.ReplaceAll(text, "URL", scriptedModel.URL))
}

// sentBy runs a turn, and returns its call to the scripted model.
func sentBy(t *testing.T, chat *berth.Chat) tb.Request {
	t.Helper()
	mark := unique()
	say(t, chat, "TEXT "+mark)
	return scriptedModel.Last(mark)
}

func TestChoosingAProvider(t *testing.T) {
	t.Parallel()
	s := newServer(t, "A_KEY=made-up-a", withProviders(t, `
		[providers]
		a = { api = "anthropic", url = "URL/a", key_env = "A_KEY", model = "a-model" }
		b = { api = "anthropic", url = "URL/b" }
		own = { api = "anthropic", url = "URL/own", key_env = "UNSET" }
		private = { api = "anthropic", url = "URL/private", tenants = ["other"] }
		misfit = { api = "openai", url = "URL" }
		[agents.helper]
		provider = "b"`))
	acme, ctx := s.as(t, "acme"), t.Context()
	at := func(chat *berth.Chat, want string) {
		t.Helper()
		tb.Equal(t, "the path", sentBy(t, chat).Path, want+"/v1/messages")
	}
	patch := func(p berth.TenantPatch) (berth.Tenant, error) { return acme.UpdateTenant(ctx, "acme", p) }

	plain, named := acme.chat(t, berth.ChatOptions{}), acme.chat(t, berth.ChatOptions{Provider: "a"})
	at(plain, "")
	tb.Equal(t, "the provider's model is asked for", sentBy(t, named).Has("a-model"), true)
	tb.Must(patch(berth.TenantPatch{Provider: new("misfit")}))(t)
	at(plain, "")
	tb.Equal(t, "the tenant's", tb.Must(patch(berth.TenantPatch{Provider: new("b")}))(t).Provider, "b")
	at(plain, "/b")
	tb.Must(patch(berth.TenantPatch{CLIProviders: map[string]string{string(plain.CLI): "a"}}))(t)
	at(plain, "/a")
	at(acme.chat(t, berth.ChatOptions{Agent: "helper", SnapshotID: "default"}), "/b")
	at(tb.Must(named.Fork(ctx, berth.ForkOptions{Provider: "b"}))(t), "/b")

	mark := unique()
	body := marshal(object{"id": "ui", "provider": "b", "messages": []object{{"id": "m", "role": "user", "parts": []object{{"type": "text", "text": mark}}}}})
	acme.request(t, "POST", "/v1/ai/chat", body)
	tb.Equal(t, "the path of the AI SDK's chat", scriptedModel.Last(mark).Path, "/b/v1/messages")

	tb.Equal(t, "the chat's", tb.Must(named.Update(ctx, berth.ChatPatch{Provider: new("own")}))(t).Provider, "own")
	refused(t, sendError(t, named, "TEXT"), 422, "missing_api_key", "UNSET")
	tb.Must(patch(berth.TenantPatch{ModelKeys: map[string]string{"own": "made-up-own"}}))(t)
	tb.Equal(t, "the key", sentBy(t, named).Header.Get("X-Api-Key"), "made-up-own")
	tb.Equal(t, "the key elsewhere", sentBy(t, plain).Header.Get("X-Api-Key"), "made-up-a")

	for name, want := range map[string]struct {
		status int
		code   string
	}{"nowhere": {422, "unknown_provider"}, "private": {403, "provider_not_allowed"}, "misfit": {422, "provider_mismatch"}} {
		_, made := acme.NewChat(ctx, berth.ChatOptions{CLI: berth.Claude, Provider: name})
		_, patched := named.Update(ctx, berth.ChatPatch{Provider: &name})
		_, forked := named.Fork(ctx, berth.ForkOptions{Provider: name})
		_, chosen := patch(berth.TenantPatch{CLIProviders: map[string]string{"claude": name}})
		for _, err := range []error{made, patched, forked, chosen} {
			refused(t, err, want.status, want.code, name)
		}
	}
	var listed []string
	for _, p := range tb.Must(acme.Providers(ctx))(t) {
		if listed = append(listed, p.Name); p.Name == "own" {
			tb.Equal(t, "whose key", p.Key, "own")
		}
	}
	tb.Equal(t, "providers", listed, []string{"a", "anthropic", "b", "google", "misfit", "openai", "own"})

	tb.Check(t, s.stop())
	s.args = nil
	s.start(t)
	for _, chat := range []*berth.Chat{plain, named} {
		refused(t, sendError(t, chat, "TEXT"), 422, "unknown_provider")
	}
	tb.Must(named.Update(ctx, berth.ChatPatch{Provider: new("anthropic")}))(t)
	at(named, "")
	tb.Must(patch(berth.TenantPatch{ModelKeys: map[string]string{"own": ""}}))(t)
}

// Each provider decides the CLI, is down, and falls back to a default one.
func TestFallbackOnEachCLI(t *testing.T) {
	t.Parallel()
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Should-Retry", "false")
		http.Error(w, "Down.", http.StatusServiceUnavailable)
	}))
	t.Cleanup(down.Close)
	s := newBinary(t, withConfig(t, strings.ReplaceAll(`
		[providers]
		for-codex = { api = "openai", url = "URL", fallbacks = ["openai"], context_size = 50000 }
		for-opencode = { api = "openai", url = "URL", fallbacks = ["openai"], context_size = 50000 }
		for-gemini = { api = "google", url = "URL", fallbacks = ["google"], context_size = 50000 }
		for-claude = { api = "anthropic", url = "URL", fallbacks = ["anthropic"], context_size = 50000 }`, "URL", down.URL)))
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := s.chat(t, berth.ChatOptions{Provider: "for-" + string(cli), CLI: map[berth.CLI]berth.CLI{berth.OpenCode: cli}[cli]}) // For the others, the provider decides.
		tb.Equal(t, "the CLI", chat.CLI, cli)
		result := say(t, chat, "SHELL echo hello")
		tb.Contains(t, "text", result.Text(), "hello")
		tb.Equal(t, "notices of the two calls", strings.Count(result.notices(), `Falling back from "for-`+string(cli)), 1)
		tb.Equal(t, "the context's size", result.Context.MaxTokens, 50_000)
	})
}
