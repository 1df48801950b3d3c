package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

const (
	fillForm   = `FORM {"Name":"Ada"}`
	filled     = "I filled 1 fields."
	formField  = `{"fieldId":"bt:n","selector":"#n","kind":"text","label":"Name","required":true,"currentValue":"","maxLength":9}`
	formFields = `{"fields":[` + formField + `]}`
	formReport = `{"report":{"applied":1,"skipped":0,"warnings":[]}}`
)

var (
	browserOn = berth.Tools{Browser: &berth.Browser{}}
	configs   = map[berth.CLI]string{berth.Codex: "/home/agent/.codex/config.toml", berth.Gemini: "/home/agent/.gemini/settings.json", berth.Claude: "/home/agent/.claude.json"}
)

// page answers as a page with one field would.
func page(t *testing.T, chat *berth.Chat) func(event.Data) {
	return onCall(func(q event.CallRequested) {
		tb.Must(chat.Answer(t.Context(), q.ID, output(map[string]string{event.GetFormSnapshot: formFields, event.ExecuteFormActions: formReport}[q.Name])))(t)
	})
}

func writeConfig(t *testing.T, chat *berth.Chat, text string) {
	tb.Check(t, chat.WriteFile(t.Context(), "config", strings.NewReader(text)))
	shell(t, chat, "mv config "+configs[chat.CLI])
}

// relayEnv returns the relay's variables, as a chat's MCP servers get them.
func relayEnv(t *testing.T, chat *berth.Chat) map[string]string {
	return variablesIn(shell(t, chat, "env -i /run/berth/with-relay /usr/bin/env"))
}

// variablesIn reads what env prints, and keeps the relay's variables and those of the tests.
func variablesIn(output string) map[string]string {
	vars := make(map[string]string)
	for line := range strings.SplitSeq(output, "\n") {
		if name, value, _ := strings.Cut(line, "="); strings.HasPrefix(name, "BROWSER_TOOL") || name == "VERCEL_OIDC_TOKEN" || name == "OWN" {
			vars[name] = value
		}
	}
	return vars
}

func TestBrowserTool(t *testing.T) {
	t.Parallel()
	eachCLI(t, func(t *testing.T, cli berth.CLI) {
		for _, approvals := range []berth.Approvals{berth.ApprovalsNever, berth.ApprovalsAlways} {
			chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli, Tools: browserOn, Approvals: approvals})
			result := say(t, chat, fillForm, page(t, chat))
			tb.Equal(t, "text", result.Text(), filled)
			tb.Equal(t, "notices", result.notices(), "")
			var calls string
			for _, q := range tb.Of[event.CallRequested](result.Events) {
				calls += fmt.Sprintf("%s %s\n", q.Name, q.Input)
			}
			tb.Equal(t, "calls", calls, `getFormSnapshot {"instruction":"snapshot"}`+"\n"+
				`executeFormActions {"actions":[{"action":"fill","fieldId":"bt:n","value":"Ada"}],"fields":[`+formField+"]}\n")

			pid := shell(t, chat, "cat /run/berth/mcp/*.pid")
			result = say(t, chat, fillForm, onCall(func(q event.CallRequested) {
				_, err := chat.Answer(t.Context(), q.ID, output(`{"fields": [{"fieldId": "x"}]}`))
				refused(t, err, 422, "invalid_request", "selector")
				tb.Must(chat.Answer(t.Context(), q.ID, event.Answer{Error: "The form is locked."}))(t)
			}))
			tb.Contains(t, "a page's error", result.Text(), "The form is locked.")
			tb.Equal(t, "the CLI stays warm", shell(t, chat, "cat /run/berth/mcp/*.pid"), pid)
		}
	})
}

func TestBrowserToolOff(t *testing.T) {
	t.Parallel()
	eachCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli, Env: map[string]string{"BROWSER_TOOL_RELAY_URL": "half"}})
		mark := unique()
		tb.Equal(t, "notices", say(t, chat, "TEXT "+mark).notices(), "")
		tb.Equal(t, "the model is offered it", scriptedModel.Last(mark).Has("getFormSnapshot"), false)
		tb.Equal(t, "its servers", shell(t, chat, "grep -la '[_]_mcp.browser' /proc/[0-9]*/cmdline || true"), "")

		tb.Must(chat.Update(t.Context(), berth.ChatPatch{Tools: &browserOn, Env: map[string]*string{"BROWSER_TOOL_RELAY_URL": nil}}))(t)
		tb.Equal(t, "turned on", say(t, chat, fillForm, page(t, chat)).Text(), filled)
		shell(t, chat, "grep -qsa '[_]_mcp.browser' /proc/[0-9]*/cmdline")
		tb.Must(chat.Update(t.Context(), berth.ChatPatch{Tools: &berth.Tools{Browser: &berth.Browser{Off: true}}}))(t)
		shell(t, chat, "rm "+configs[cli])
		tb.Equal(t, "turned off, and with no config", tb.Of[event.CallRequested](say(t, chat, fillForm).Events), nil)
	})
}

func TestSlowOrBrokenBrowserServer(t *testing.T) {
	t.Parallel()
	eachCLI(t, func(t *testing.T, cli berth.CLI) {
		start := func(script string) *berth.Chat {
			chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli, Tools: browserOn})
			format := `{"mcpServers": {"browser_tool_relay": {"command": "sh", "args": ["-c", %q]}}}`
			if cli == berth.Codex {
				format = `mcp_servers.browser_tool_relay = { command = "sh", args = ["-c", %q] }`
			}
			writeConfig(t, chat, fmt.Sprintf(format, script))
			return chat
		}
		chat, mark := start("sleep 5; exec /run/berth/berth __mcp browser"), unique()
		tb.Equal(t, "text", say(t, chat, mark+" "+fillForm, page(t, chat)).Text(), filled)
		tb.Equal(t, "the first request lists the tools", scriptedModel.Requests(mark)[0].Has("getFormSnapshot"), true)

		chat = start("test -e /tmp/mended && unset BROWSER_TOOL_RELAY_TOKEN && exec /run/berth/berth __mcp browser")
		try(t, chat, fillForm).failed(t, "cli_error", "browser_tool_relay")
		shell(t, chat, "touch /tmp/mended")
		tb.Contains(t, "a server that lacks a variable", say(t, chat, fillForm).Text(), "Missing required environment variable: BROWSER_TOOL_RELAY_TOKEN")
	})
}

func TestBadConfig(t *testing.T) {
	t.Parallel()
	eachCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli, Tools: browserOn})
		title := strings.ToUpper(string(cli[:1])) + string(cli[1:])
		shell(t, chat, "rm "+configs[cli])
		try(t, chat, "TEXT").failed(t, "config_missing",
			fmt.Sprintf("%s config not found in sandbox at %s. Ensure the snapshot contains a pre-configured %s.", title, configs[cli], path.Base(configs[cli])))
		writeConfig(t, chat, "\n\nnot a config\n")
		try(t, chat, "TEXT").failed(t, "config_malformed", configs[cli], "line 3")
		tb.Equal(t, "the file", shell(t, chat, "cat "+configs[cli]), "not a config")
		writeConfig(t, chat, strings.Repeat("[", 1<<20))
		try(t, chat, "TEXT").failed(t, "config_malformed", "lists")
		writeConfig(t, chat, map[bool]string{true: "\ufeff# saved on Windows\r\n", false: "{}"}[cli == berth.Codex])
		tb.Equal(t, "with no server of its own", say(t, chat, fillForm, page(t, chat)).Text(), filled)
	})
}

// send runs a turn from a whole message.
func send(t *testing.T, chat *berth.Chat, m berth.Message) (events tb.Events) {
	t.Helper()
	for e, err := range chat.SendMessage(t.Context(), m) {
		tb.Check(t, err)
		events = append(events, e.Data)
	}
	return events
}

func TestOutsideRelay(t *testing.T) {
	t.Parallel()
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			SessionID, Token string
			TimeoutMs        int
			Request          struct{ RequestID string }
		}
		_ = json.NewDecoder(r.Body).Decode(&body)
		message := fmt.Sprint(r.URL.Path, " ", body.SessionID, " ", body.Token, " ", body.TimeoutMs)
		_ = json.NewEncoder(w).Encode(object{"ok": true, "response": object{"type": "error_response", "requestId": body.Request.RequestID, "message": message}})
	}))
	defer outside.Close()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{Network: berth.Network{"none"}, Tools: berth.Tools{Browser: &berth.Browser{RelayURL: new(outside.URL + "/relay/")}}})
	for body, missing := range map[string][]string{`""`: {"relay_session_id", "relay_token"}, `"s"`: {"relay_token"}} {
		r := s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message": "hi", "relay_session_id": `+body+`}`)
		var problem berth.Error
		tb.Check(t, json.Unmarshal([]byte(r.body), &problem))
		tb.Equal(t, "status and fields", []int{r.status, len(problem.Errors)}, []int{422, len(missing)})
		for _, name := range missing {
			tb.Contains(t, "detail", problem.Detail, name+" is required when tools.browser is enabled.")
		}
	}
	tb.Eventually(t, "it is parked still", func() bool { return !tb.Must(s.Chat(t.Context(), chat.ID))(t).Live })

	var pids []string
	for _, token := range []string{"a$bc", "a$bc", "other"} {
		tb.Contains(t, "the dispatch", send(t, chat, berth.Message{Text: fillForm, RelaySessionID: "s1", RelayToken: token}).Text(), "/relay s1 "+token+" 55000")
		pids = append(pids, shell(t, chat, "cat /run/berth/mcp/*.pid"))
	}
	tb.Equal(t, "restarts", []bool{pids[0] != pids[1], pids[1] != pids[2]}, []bool{false, true})
	tb.Equal(t, "memory", send(t, chat, berth.Message{Text: "RECALL", RelaySessionID: "s2", RelayToken: "t"}).Text(), "First prompt: "+fillForm)
}

func TestHalfAPair(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	off, on := s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{Tools: browserOn})
	for _, path := range []string{"/v1/chats/" + off.ID + "/turns", "/v1/chats/" + on.ID + "/turns", chatAPI, "/agent-api/run"} {
		body := object{"message": "hi", "relay_token": "t"}
		if path == "/agent-api/run" {
			body["type"] = "agent.run"
		}
		r := s.request(t, "POST", path, marshal(body))
		tb.Equal(t, path, r.status, 422)
		tb.Contains(t, path, r.body, "relay_session_id is required when tools.browser is enabled.")
	}
}

func TestToolsInConfigFile(t *testing.T) {
	t.Parallel()
	s := configured(t, `
		[agents.clerk]
		cli = "claude"
		approvals = "always"
		tools.browser = true
		[[agents.clerk.tools.client]]
		name = "get-weather"
		[agents.clerk.tools.client.input_schema]
		type = "object"
		required = ["city"]
		[agents.outside.tools.browser]
		relay_url = "https://app.test/relay"`)
	chat := s.chat(t, berth.ChatOptions{Agent: "clerk"})
	tb.Equal(t, "the form", say(t, chat, fillForm, page(t, chat)).Text(), filled)
	tb.Contains(t, "the tool", say(t, chat, askWeather, answering(t, chat, output(`"rain"`))).Text(), "rain")
	tb.Equal(t, "approvals", len(tb.Of[event.CallRequested](say(t, chat, "SHELL true", answering(t, chat, yes)).Events)), 1)
	tb.Must(chat.Update(t.Context(), berth.ChatPatch{Tools: &berth.Tools{Client: []berth.ClientTool{}}}))(t)
	tb.Contains(t, "after a patch", say(t, chat, askWeather, answering(t, chat, output(`"snow"`))).Text(), "snow")
	off := s.chat(t, berth.ChatOptions{Agent: "clerk", Tools: berth.Tools{Browser: &berth.Browser{Off: true}}})
	tb.Equal(t, "overruled", tb.Of[event.CallRequested](say(t, off, fillForm).Events), nil)
	refused(t, sendError(t, s.chat(t, berth.ChatOptions{Agent: "outside"}), "hi"), 422, "invalid_request", "relay_token is required")
	tb.Equal(t, "on Giselle's route", s.request(t, "POST", "/agents/outside/snapshots/default/chat/api", `{"message": "hi"}`).status, 422)
}
