package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

func TestChatSecretsAreSealed(t *testing.T) {
	t.Parallel()
	const first, second = "BERTH_SECRET=made-up-secret-one", "BERTH_SECRET=made-up-secret-two"
	var sent atomic.Value
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusNotFound)
	}))
	defer upstream.Close()
	s, secret := newBinary(t, onSQLite, first), unique()
	restartWith := func(setting string) {
		tb.Check(t, s.stop())
		s.env = append(s.env, setting)
		s.start(t)
	}
	chat := s.chat(t, berth.ChatOptions{Env: map[string]string{"KEY": secret}, Tools: berth.Tools{MCP: []berth.MCPServer{
		{Name: "remote", URL: upstream.URL + "?key=" + secret, Headers: map[string]string{"Authorization": secret}},
		{Name: "local", Command: "true", Args: []string{secret}, Env: map[string]string{"KEY": secret}},
	}}})
	path := "/v1/chats/" + chat.ID
	fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t)
	tb.Equal(t, "it is stored in the clear", s.holds(t, secret), false)

	restartWith(second)
	s.request(t, "GET", "/v1/chats", "").is(t, 200, chat.ID)
	s.request(t, "PATCH", path, `{"instructions": "Be brief."}`).is(t, 200)
	refused(t, sendError(t, chat, "TEXT"), 422, "secrets_unreadable", "The env of", "BERTH_SECRET")
	s.request(t, "POST", path+"/exec", `{"cmd": "true"}`).is(t, 422, "secrets_unreadable")
	s.request(t, "PATCH", "/v1/chats/"+fork.ID, `{"env": {"KEY": "new"}}`).is(t, 200)
	refused(t, sendError(t, fork, "TEXT"), 422, "secrets_unreadable", "The tools.mcp of")
	s.request(t, "PATCH", "/v1/chats/"+fork.ID, `{"tools": {"mcp": []}}`).is(t, 200)
	tb.Contains(t, "once both are set again", say(t, fork, "SHELL echo $KEY").Text(), "new")

	restartWith(first)
	sent.Store("")
	tb.Contains(t, "under its own secret", say(t, chat, "SHELL echo $KEY").Text(), secret)
	tb.Equal(t, "the header", sent.Load(), any(secret))
}

func TestSecretsStayOutOfCheckpoints(t *testing.T) {
	t.Parallel()
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		secret := unique()
		token := secret + ` "\ '$x'`
		chat := sharedBinary(t).chat(t, berth.ChatOptions{
			CLI: cli, Env: map[string]string{"VERCEL_OIDC_TOKEN": secret, "APP_KEY": secret},
			Tools: berth.Tools{Browser: &berth.Browser{RelayURL: new("https://app.test/relay")}},
		})
		const program = `"sh"`
		const args = `["-c", "env > /run/seen; exec /run/berth/berth __mcp browser"]`
		config := `{"mcpServers": {"other": {"command": ` + program + `, "args": ` + args + `, "env": {"OWN": "kept", "BROWSER_TOOL_RELAY_TOKEN": "stale"}}}}`
		if cli == berth.Codex {
			config = "# A comment.\n[mcp_servers.other]\ncommand = " + program + "\nargs = " + args + "\nenv = { OWN = 'kept', BROWSER_TOOL_RELAY_TOKEN = 'stale' }"
		}
		if configs[cli] != "" {
			writeConfig(t, chat, config)
		}
		tb.Contains(t, "the turn", send(t, chat, berth.Message{Text: "SHELL echo ran", RelaySessionID: "session", RelayToken: token}).Text(), "ran")

		if configs[cli] != "" {
			tb.Equal(t, "what the snapshot's server gets", variablesIn(shell(t, chat, "cat /run/seen")), map[string]string{
				"OWN": "kept", "VERCEL_OIDC_TOKEN": secret,
				"BROWSER_TOOL_RELAY_URL": "https://app.test/relay", "BROWSER_TOOL_RELAY_SESSION_ID": "session", "BROWSER_TOOL_RELAY_TOKEN": token,
			})
		}
		fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t)
		tb.Equal(t, "the files that have a secret", strings.Fields(shell(t, fork, "grep -rlsF "+secret+" /home /tmp /var /workspace || true")), []string{})
	})
}
