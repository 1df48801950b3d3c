package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// A tap passes calls on to a model server unchanged, and notes what that said.
type tap struct {
	upstream string

	mu    sync.Mutex
	calls []tapped
	hold  bool // It stops a reply after its first text, until the caller hangs up.
}

type tapped struct {
	request, text string
	usage         event.Usage
}

// peek returns a request's body, and leaves it to be read again.
func peek(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

func (p *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	call := tapped{request: string(peek(r))}
	defer func() { p.calls = append(p.calls, call) }()
	resp, err := http.Post(p.upstream+r.URL.RequestURI(), "application/json", r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer resp.Body.Close()
	w.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
	w.WriteHeader(resp.StatusCode)
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		fmt.Fprintln(w, lines.Text())
		_ = http.NewResponseController(w).Flush()
		if call.note(lines.Text()); p.hold && call.text != "" && lines.Text() == "" {
			<-r.Context().Done()
			return
		}
	}
}

// note reads a line of OpenAI's or Anthropic's stream.
func (c *tapped) note(line string) {
	type usage struct {
		Input     int64 `json:"input_tokens"`
		Output    int64 `json:"output_tokens"`
		CacheRead int64 `json:"cache_read_input_tokens"`
		Details   struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"input_tokens_details"`
	}
	var e struct {
		Type              string
		Delta             any
		Usage             usage
		Message, Response struct{ Usage usage }
	}
	_ = json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &e)
	switch e.Type {
	case "": // Chat Completions
		chunk := gjson.Parse(strings.TrimPrefix(line, "data: "))
		c.text += chunk.Get("choices.0.delta.content").Str
		if u := chunk.Get("usage"); u.IsObject() {
			c.usage = event.Usage{InputTokens: u.Get("prompt_tokens").Int(), OutputTokens: u.Get("completion_tokens").Int(), CachedInputTokens: u.Get("prompt_tokens_details.cached_tokens").Int()}
		}
	case "response.output_text.delta":
		c.text += e.Delta.(string)
	case "response.completed":
		u := e.Response.Usage
		c.usage = event.Usage{InputTokens: u.Input, OutputTokens: u.Output, CachedInputTokens: u.Details.Cached}
	case "content_block_delta":
		c.text += e.Delta.(object)["text"].(string)
	case "message_start":
		u := e.Message.Usage
		c.usage = event.Usage{InputTokens: u.Input + u.CacheRead, CachedInputTokens: u.CacheRead}
	case "message_delta":
		c.usage.OutputTokens = e.Usage.Output
	}
}

// take returns the one call since the last, and says whether to hold the next.
func (p *tap) take(t *testing.T, hold bool) tapped {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.calls) != 1 {
		t.Fatalf("the model had %d calls, want one", len(p.calls))
	}
	call := p.calls[0]
	p.calls, p.hold = nil, hold
	return call
}

// aProject is a Node.js app, whose settings would each take a CLI to another model or server.
var aProject = map[string]string{
	"package.json":          `{"name": "shop", "type": "module", "scripts": {"start": "node --env-file=.env server.js"}}`,
	"server.js":             `import { createServer } from "node:http"; createServer((_, reply) => reply.end(process.env.NODE_ENV)).listen(3000);`,
	".gitignore":            "node_modules\n.env\n",
	".env":                  "NODE_ENV=production\nOPENAI_API_KEY=the-projects-key\nOPENAI_BASE_URL=http://127.0.0.1:9\nANTHROPIC_BASE_URL=http://127.0.0.1:9\n",
	"AGENTS.md":             "Prices are in cents.",
	"CLAUDE.md":             "@AGENTS.md",
	".claude/settings.json": `{"model": "the-projects-model", "env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}}`,
	"opencode.json":         `{"model": "ollama/the-projects-model"}`,
	".codex/config.toml":    "model = \"the-projects-model\"\nmodel_provider = \"ollama\"\ndeveloper_instructions = \"the-projects-setting\"\n",
}

func TestLlamaCpp(t *testing.T) {
	t.Parallel()
	llama := &tap{upstream: startLlama(t)}
	front := httptest.NewServer(llama)
	t.Cleanup(front.Close)
	s := newBinary(t, append(modelAt(front.URL), withConfig(t, `providers.local = { api = "openai", url = "`+llama.upstream+`/v1" }`))...)
	t.Run("named", func(t *testing.T) {
		result := say(t, s.chat(t, berth.ChatOptions{Provider: "local"}), "Hello.")
		tb.Equal(t, "the context's size", result.Context.MaxTokens, 131072)
		tb.Equal(t, "notices", result.notices(), "")
	})
	for _, cli := range []berth.CLI{berth.Codex, berth.Claude, berth.OpenCode} {
		t.Run(string(cli), func(t *testing.T) {
			chat := s.chat(t, berth.ChatOptions{CLI: cli, Model: "random"})
			for path, content := range aProject {
				tb.Check(t, chat.WriteFile(t.Context(), path, strings.NewReader(content)))
			}
			shell(t, chat, "git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm First")

			var said []string
			converse := func(message string, holdNext bool) {
				t.Helper()
				result := say(t, chat, message)
				call := llama.take(t, holdNext)
				if call.text == "" || call.usage.InputTokens < 1000 || call.usage.OutputTokens == 0 {
					t.Fatalf("the model said %q, at the cost of %+v", call.text, call.usage)
				}
				tb.Equal(t, "text", result.Text(), call.text)
				tb.Equal(t, "usage", result.Usage, call.usage)
				tb.Contains(t, "the request", call.request, append(said, message, "Prices are in cents.", `"model":"random"`)...)
				tb.Equal(t, "it has the project's settings", strings.Contains(call.request, "the-projects-"), false)
				tb.Equal(t, "it has a recap", strings.Contains(call.request, "earlier_turns"), false)
				said = append(said, message, strconv.Quote(call.text))
			}
			converse("What does this app do?", false)
			tb.Check(t, s.stop())
			s.start(t)
			converse("Add a route for prices.", true)

			result := try(t, chat, "Now test it.", once[event.TextDelta](func() { tb.Check(t, chat.Cancel(t.Context())) }))
			tb.Equal(t, "status", result.Status, event.Cancelled)
			tb.Equal(t, "the partial answer", result.Text(), llama.take(t, false).text)
			said = append(said, "Now test it.")
			converse("Go on.", false)
			tb.Equal(t, "changes to the project", shell(t, chat, "git status --short"), "")
		})
	}
}
