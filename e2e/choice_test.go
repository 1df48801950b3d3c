package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// ran sends a Giselle request, and returns the CLI that has called the model.
func (s *server) ran(t *testing.T, body object) (berth.CLI, run) {
	t.Helper()
	mark := unique()
	body["message"] = "TEXT " + mark
	r := s.run(t, "/agent-api/run", body)
	t.Cleanup(func() { s.request(t, "DELETE", "/v1/chats/"+r.session(), "") })
	tb.Equal(t, "text", r.text(), tb.Greeting)
	request := scriptedModel.Last(mark)
	for _, cli := range allCLIs {
		if slices.Contains(request.Texts, stubModel(string(cli))) {
			return cli, r
		}
	}
	switch {
	case strings.HasSuffix(request.Path, "/responses"):
		return berth.Codex, r
	case strings.HasSuffix(request.Path, "/messages"):
		return berth.Claude, r
	}
	return berth.Gemini, r
}

func TestChoosingTheCLI(t *testing.T) {
	t.Parallel()
	s := newServer(t, "AGENT_TYPE= Claude ")
	for _, c := range []struct {
		name, metadata string
		request        any
		want           berth.CLI
		overruled      bool
	}{
		{"metadata beats the request", `{"cli":"codex"}`, "gemini", berth.Codex, true},
		{"metadata agrees", `{"cli":"codex"}`, "codex", berth.Codex, false},
		{"metadata beats the environment", "\ufeff{\"cli\":\"codex\"}\r\n", nil, berth.Codex, false},
		{"malformed metadata", `{"cli":`, "codex", berth.Codex, false},
		{"unknown metadata", `{"cli":"cursor"}`, "codex", berth.Codex, false},
		{"metadata of another type", `{"cli":7}`, nil, berth.Claude, false},
		{"the request beats the environment", "", " CODEX ", berth.Codex, false},
		{"an unknown request", "", "cursor", berth.Claude, false},
		{"a malformed request", "", 7, berth.Claude, false},
		{"no request", "", nil, berth.Claude, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			owner := s.chat(t, berth.ChatOptions{Env: map[string]string{"METADATA": c.metadata}})
			const others = "find ~/.gemini /run/berth/gemini -type f 2>/dev/null | xargs cksum"
			before := shell(t, owner, `[ -z "$METADATA" ] || printf %s "$METADATA" > /.agent-metadata.json; `+others)
			got, r := s.ran(t, object{"sandbox_id": owner.SandboxID, "agent_type": c.request})
			tb.Equal(t, "CLI", got, c.want)
			tb.Equal(t, "a notice says so", strings.Contains(r.field("notice", "text"), ".agent-metadata.json"), c.overruled)
			tb.Equal(t, "another CLI's settings", shell(t, owner, others), before)
		})
	}

	t.Run("a session keeps its CLI", func(t *testing.T) {
		_, first := s.ran(t, object{"agent_type": "codex"})
		got, r := s.ran(t, object{"session_id": first.session(), "agent_type": "gemini"})
		tb.Equal(t, "CLI", got, berth.Codex)
		tb.Contains(t, "the notice", r.field("notice", "text"), "codex", "gemini")
	})
}

func TestChoosingByKey(t *testing.T) {
	t.Parallel()
	for want, settings := range map[berth.CLI][]string{
		berth.Gemini: {"AGENT_TYPE=cursor"},
		berth.Codex:  {"AGENT_TYPE=", "GEMINI_API_KEY=", "CODEX_API_KEY=the-codex-key"},
		berth.Claude: {"AGENT_TYPE=", "GEMINI_API_KEY= ", "OPENAI_API_KEY="},
	} {
		t.Run(string(want), func(t *testing.T) {
			tb.Equal(t, "CLI", newBinary(t, settings...).chat(t, berth.ChatOptions{}).CLI, want)
		})
	}
}

func TestMissingKey(t *testing.T) {
	t.Parallel()
	s := newBinary(t, "AGENT_TYPE=", "GEMINI_API_KEY=", "OPENAI_API_KEY=", "ANTHROPIC_API_KEY=")
	tb.Contains(t, "the log", s.log(), "there is no model key")
	for cli, names := range map[berth.CLI]string{"": "GEMINI_API_KEY", berth.Codex: "CODEX_API_KEY or OPENAI_API_KEY", berth.Claude: "ANTHROPIC_API_KEY"} {
		chat := s.chat(t, berth.ChatOptions{CLI: cli})
		refused(t, sendError(t, chat, "TEXT"), 422, "missing_api_key", "Missing required environment variable: "+names)
		tb.Equal(t, "processes", shell(t, chat, "set -- /proc/[0-9]*; echo $#"), "2")
	}
}
