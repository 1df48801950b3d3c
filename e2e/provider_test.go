package e2e

import (
	"bytes"
	"image"
	"image/gif"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

// modelAt returns the settings that send every provider's calls to one server.
func modelAt(url string) []string {
	return []string{"OPENAI_BASE_URL=" + url + "/v1", "GOOGLE_GEMINI_BASE_URL=" + url, "ANTHROPIC_BASE_URL=" + url}
}

func TestChatOutlivesARefusedSession(t *testing.T) {
	t.Parallel()
	small := tb.NewSmallModel(100_000)
	t.Cleanup(small.Close)
	s := newBinary(t, modelAt(small.URL)...)
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		chat, mark := s.chat(t, berth.ChatOptions{CLI: cli}), unique()
		say(t, chat, "SHELL echo %PDF-1.4 > r.pdf; echo "+mark+" | tr m M")
		goesOn := func(chat *berth.Chat, notice string) tb.Request {
			t.Helper()
			next := unique()
			tb.Contains(t, "notices", say(t, chat, "TEXT "+next).notices(), notice)
			request := small.Last(next)
			tb.Equal(t, "the model has the output of the first turn's command", request.Has("M"+mark[1:]), true)
			return request
		}
		if cli != berth.Codex && cli != berth.OpenCode { // which read no PDF
			try(t, chat, "READ r.pdf").failed(t, "model_error", "application/pdf")
			shell(t, chat, "echo later > note")
			tb.Equal(t, "the model is told why", goesOn(chat, "as of turn 1").Has("answered 400"), true)
			tb.Equal(t, "files", shell(t, chat, "cat r.pdf note"), "%PDF-1.4\nlater")
		}

		try(t, chat, "TEXT "+strings.Repeat("long ", 150_000)).failed(t, "model_error")
		goesOn(tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t), "from its session")
	})

	t.Run("refusal", func(t *testing.T) {
		t.Parallel()
		chat, mark, next := s.chat(t, berth.ChatOptions{CLI: berth.Claude}), unique(), unique()
		tb.Equal(t, "finish_reason", try(t, chat, "LENGTH").FinishReason, event.Length)
		refusal := try(t, chat, "REFUSE "+mark)
		refusal.failed(t, "model_error", "refusal")
		tb.Equal(t, "finish_reason", refusal.FinishReason, event.ContentFilter)
		tb.Equal(t, "notices after a reply that was only cut short", refusal.notices(), "")
		say(t, chat, "TEXT "+next)
		tb.Equal(t, "the refused message is sent again", small.Last(next).Has(mark), false)
	})

	// Each turn's first call fits, and its second does not.
	t.Run("nearly full", func(t *testing.T) {
		t.Parallel()
		chat, first := s.chat(t, berth.ChatOptions{CLI: berth.Codex}), unique()
		say(t, chat, "TEXT "+first)
		for status := event.Completed; status == event.Completed; {
			status = try(t, chat, "SHELL seq 7000").Status
		}
		next := unique()
		tb.Contains(t, "notices", say(t, chat, "SHELL seq 7000 # "+next).notices(), "in a new session")
		tb.Equal(t, "the model knows of the first turn", small.Last(next).Has(first), true)
	})

	// No message is too long by itself, and the provider has accepted every one before.
	t.Run("full", func(t *testing.T) {
		t.Parallel()
		chat, first := s.chat(t, berth.ChatOptions{CLI: berth.Codex}), unique()
		say(t, chat, "TEXT "+first+strings.Repeat(" long", 50_000))
		next := unique()
		result := say(t, chat, "TEXT "+next+strings.Repeat(" long", 50_000))
		tb.Contains(t, "notices", result.notices(), "exceeds the context", "in a new session")
		tb.Equal(t, "text", result.Text(), tb.Greeting)
		tb.Equal(t, "the model knows of the first turn", small.Last(next).Has(first), true)
	})
}

// The provider refuses any request with one word in it, even in a recap. In capitals, the word is an error of its own.
func TestChatOutlivesARefusedWord(t *testing.T) {
	t.Parallel()
	word := unique()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if bytes.Contains(peek(r), []byte(strings.ToUpper(word))) {
			w.Header().Set("X-Should-Retry", "false")
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		if bytes.Contains(peek(r), []byte(word)) {
			http.Error(w, `{"error":{"message":"Not that."}}`, http.StatusBadRequest)
			return
		}
		scriptedModel.Config.Handler.ServeHTTP(w, r)
	}))
	t.Cleanup(provider.Close)
	chat, first := newBinary(t, modelAt(provider.URL)...).chat(t, berth.ChatOptions{}), "TEXT "+unique()
	say(t, chat, first)
	result := try(t, chat, "TEXT "+word)
	result.failed(t, "model_error", "Not that.")
	tb.Equal(t, "notices", result.notices(), "")
	try(t, chat, "TEXT again "+word).failed(t, "model_error", "Not that.")
	tb.Equal(t, "text", say(t, chat, "RECALL").Text(), "First prompt: "+first)
	tb.Equal(t, "notices of the turn after", say(t, chat, "TEXT").notices(), "")

	try(t, chat, "SHELL echo "+strings.Replace(word, "mark", "MA''RK", 1)).failed(t, "model_unavailable")
	try(t, chat, "TEXT").failed(t, "model_unavailable")
	tb.Contains(t, "notices after two errors of the server's", say(t, chat, "TEXT").notices(), "from its session")
}

func TestRateLimitIsRiddenOut(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int32
	var reset atomic.Value
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusals.Add(-1) >= 0 {
			w.Header().Set("X-Ratelimit-Reset-Tokens", reset.Load().(string))
			http.Error(w, "Slow down.", http.StatusTooManyRequests)
			return
		}
		scriptedModel.Config.Handler.ServeHTTP(w, r)
	}))
	t.Cleanup(provider.Close)
	chat := newBinary(t, modelAt(provider.URL)...).chat(t, berth.ChatOptions{CLI: berth.Codex})
	refusals.Store(5)
	reset.Store("10ms")
	result := say(t, chat, "TEXT")
	tb.Equal(t, "text", result.Text(), tb.Greeting)
	tb.Contains(t, "notices", result.notices(), "Slow down. Retry 1 in 0s.", "Retry 5 in")

	refusals.Store(1)
	reset.Store("1m")
	result = try(t, chat, "TEXT", once[event.Notice](func() { tb.Check(t, chat.Cancel(t.Context())) }))
	tb.Equal(t, "status", result.Status, event.Cancelled)
	tb.Equal(t, "the next turn", say(t, chat, "TEXT").Text(), tb.Greeting)
}

func TestImagesForGoogle(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	tb.Check(t, gif.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4)), nil))
	chat, mark := sharedBinary(t).chat(t, berth.ChatOptions{CLI: berth.Gemini}), unique()
	for e, err := range chat.SendMessage(t.Context(), berth.Message{Text: "TEXT " + mark, Files: []berth.Attachment{
		{Name: "a.gif", Content: picture.Bytes()}, {Name: "photo", Content: []byte("\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic")},
	}}) {
		tb.Check(t, err)
		if finished, ok := e.Data.(event.TurnFinished); ok {
			tb.Equal(t, "error", finished.Error, nil)
		}
	}
	request := scriptedModel.Last(mark)
	tb.Equal(t, "PNG, HEIC and GIF", []bool{request.Has("image/png"), request.Has("image/heic"), request.Has("image/gif")}, []bool{true, true, false})
	tb.Contains(t, "what the agent is told when it reads the GIF", say(t, chat, "READ uploads/a.gif").Text(), "Convert it to PNG")
}

func TestClaudesOwnTools(t *testing.T) {
	t.Parallel()
	chat, mark := sharedBinary(t).chat(t, berth.ChatOptions{CLI: berth.Claude, Model: "claude-sonnet-4-6", Network: berth.Network{"example.test"}}), unique()
	tb.Check(t, chat.WriteFile(t.Context(), ".claude/agents/own.md", strings.NewReader("---\nname: own\ndescription: Helps.\nmodel: haiku\n---\n"+mark)))
	say(t, chat, `TOOL Agent {"description":"d","prompt":"Hello","subagent_type":"own"}`)
	tb.Equal(t, "the project's subagent has the chat's model", scriptedModel.Last(mark).Has("claude-sonnet-4-6") && !scriptedModel.Last(mark).Has("claude-haiku"), true)

	notices := say(t, chat, `TOOL WebFetch {"url":"https://docs.example.test/","prompt":"Read it."}`).notices()
	tb.Equal(t, "the hosts that a fetch asks for", notices, "The network policy (example.test) does not allow docs.example.test:443.\n")
}

func TestWebToolsFollowThePolicy(t *testing.T) {
	t.Parallel()
	names := map[berth.CLI][2]string{berth.Codex: {"", "web_search"}, berth.Gemini: {"web_fetch", "google_web_search"}, berth.Claude: {"WebFetch", "WebSearch"}}
	eachCLI(t, func(t *testing.T, cli berth.CLI) {
		opts := berth.ChatOptions{CLI: cli}
		if cli == berth.Codex {
			opts.Model = "gpt-5.5" // Its default model has no search.
		}
		chat := sharedBinary(t).chat(t, opts)
		for policy, want := range map[string][2]bool{"none": {false, false}, "packages": {true, false}, "public": {true, true}} {
			tb.Must(chat.Update(t.Context(), berth.ChatPatch{Network: berth.Network{policy}}))(t)
			mark := unique()
			tb.Equal(t, "notices", say(t, chat, "TEXT "+mark).notices(), "")
			for i, name := range names[cli] {
				if name != "" {
					tb.Equal(t, name+" is offered under "+policy, slices.Contains(scriptedModel.Last(mark).Texts, name), want[i])
				}
			}
		}
	})
}

func TestCodexAsksForNoDearerTier(t *testing.T) {
	t.Parallel()
	chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: berth.Codex, Model: "gpt-6-sol"})
	tb.Equal(t, "text", say(t, chat, "TEXT").Text(), tb.Greeting)
}

func TestGeminiFetchesThroughTheGateway(t *testing.T) {
	t.Parallel()
	chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: berth.Gemini, Network: berth.Network{"example.test"}})
	result := say(t, chat, `TOOL web_fetch {"url":"https://docs.example.test/"}`)
	tb.Contains(t, "the notices", result.notices(), "does not allow docs.example.test:443")
	tb.Contains(t, "what the model is told, with no retry", result.Text(), "the network policy does not allow it")
}

func TestAProgramsOwnModelCall(t *testing.T) {
	t.Parallel()
	chat, mark := sharedServer(t).chat(t, berth.ChatOptions{Network: berth.Network{"none"}}), unique()
	put(t, chat, "body", `{"system":"`+mark+`","tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]}`)
	result := say(t, chat, "SHELL curl -s -d @body "+sandbox.GatewayURL+model.Anthropic.Path+"/v1/messages")
	tb.Contains(t, "the notices", result.notices(), `does not pass the type "web_fetch_20250910"`)
	tb.Equal(t, "calls that reached the model", len(scriptedModel.Requests(mark)), 0)
}
