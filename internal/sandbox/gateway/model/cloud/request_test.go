package cloud_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/sandbox/gateway/model/cloud"
	"github.com/berth/berth/internal/sandbox/gateway/model/cloud/cloudtest"
	tb "github.com/berth/berth/internal/testbed"
)

const profile = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"

type request struct {
	Method, URL string
	Header      http.Header
	Body        string
}

// recorder returns a handler that hands over each request.
func recorder() (http.HandlerFunc, <-chan request) {
	seen := make(chan request, 1)
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- request{r.Method, "https://" + r.Host + r.RequestURI, r.Header, string(body)}
		fmt.Fprint(w, `{"inputTokens": 7}`)
	}, seen
}

// parse returns a body's value, with the request inside it if it is one to count tokens.
func parse(t *testing.T, body string) (value any) {
	if inner := gjson.Get(body, "input.invokeModel.body"); inner.Exists() {
		body = `{"counted": ` + string(tb.Must(base64.StdEncoding.DecodeString(inner.Str))(t)) + "}"
	}
	tb.Check(t, json.Unmarshal([]byte(body), &value))
	return value
}

// incidental matches the headers that Go's transport adds, or in which AWS's SDK describes itself.
var incidental = regexp.MustCompile(`^(Accept-Encoding|Content-Length|Amz-Sdk-.*|X-Amz-Date)$`)

// comparable returns a request's header, with a signature replaced by its region and whether it is right.
func (r request) comparable(t *testing.T) http.Header {
	header := make(http.Header)
	for name, values := range r.Header {
		if !incidental.MatchString(name) {
			header[name] = values
		}
	}
	if scope := strings.Split(header.Get("Authorization"), "/"); len(scope) > 2 {
		req := tb.Must(http.NewRequestWithContext(t.Context(), r.Method, r.URL, nil))(t)
		req.Header = r.Header
		tb.Equal(t, "the signature is right", cloudtest.IsSigned(req, []byte(r.Body)), true)
		tb.Equal(t, "it is right for another body", cloudtest.IsSigned(req, []byte(r.Body+" ")), false)
		header.Set("Authorization", "signed for "+scope[2])
	}
	return header
}

// testdata/record has made each call with its maker's SDK, as to the plain API and as to the cloud. berth must turn one into the other.
func TestAsTheMakersSDKs(t *testing.T) {
	withCredentials(t)
	var pairs map[string]struct{ Plain, Cloud request }
	tb.Check(t, json.Unmarshal(tb.Must(os.ReadFile("testdata/makers.json"))(t), &pairs))
	tb.Equal(t, "calls", len(pairs), 13)
	for name, pair := range pairs {
		t.Run(name, func(t *testing.T) {
			route, kind, _ := strings.Cut(name, "/")
			cfg := map[string]cloud.Config{"azure": azure, "bedrock": bedrock, "vertex-claude": claude, "vertex-gemini": gemini}[route]
			endpoint := regexp.MustCompile(`^https://(api.openai.com/v1|[^/]+)`).ReplaceAllString(pair.Plain.URL, "")
			switch cfg.Cloud {
			case "azure":
				cfg.Query = "api-version=2025-04-01-preview"
				endpoint += "?" + cfg.Query
			case "vertex":
				cfg.Region = map[string]string{"whole": "us-east5", "count": "eu"}[kind]
			case "bedrock":
				cfg.Models = map[string]string{"ours": profile}
				pair.Plain.Body = strings.Replace(pair.Plain.Body, profile, "ours", 1)
			}
			handler, seen := recorder()
			c, header := connect(t, cfg, handler), pair.Plain.Header
			header.Del("Authorization")
			header.Del("X-Goog-Api-Key")
			if key := map[string]string{"azure/stream": cloudtest.Key, "azure/compact": cloudtest.Key, "bedrock/key": "Bearer " + cloudtest.Key}[name]; key != "" {
				header.Set(c.KeyHeader, key)
			}
			resp := c.post(t, endpoint, header, pair.Plain.Body)
			tb.Equal(t, "the status", resp.StatusCode, http.StatusOK)

			got, want := <-seen, pair.Cloud
			tb.Equal(t, "the target", got.Method+" "+got.URL, want.Method+" "+want.URL)
			tb.Equal(t, "the body", parse(t, got.Body), parse(t, want.Body))
			gotHeader, wantHeader := got.comparable(t), want.comparable(t)
			if name == "bedrock/count" { // This pair is from two SDKs.
				gotHeader, wantHeader = http.Header{"": gotHeader["Authorization"]}, http.Header{"": wantHeader["Authorization"]}
				tb.Equal(t, "the count", string(tb.Must(io.ReadAll(resp.Body))(t)), `{"input_tokens":7}`)
			}
			tb.Equal(t, "the header", gotHeader, wantHeader)
		})
	}
}

// The betas are those that Claude Code 2.1.358 sends to Anthropic, and to each cloud.
func TestAsClaudeCode(t *testing.T) {
	withCredentials(t)
	const (
		plain = `{"model": "claude-opus-5-6", "stream": true, "context_management": {"edits": []}, "model": "second",
			"tools": [{"name": "Bash"}, {"name": "Gone"}, {"name": "Late", "defer_loading": true}, {"name": "DeferredToolPlaceholder", "defer_loading": true}],
			"messages": [{"role": "user", "content": "hi"},
				{"role": "system", "content": [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": "Gone"}}]},
				{"role": "system", "content": [{"type": "text", "text": "news"}, {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "Late"}},
					{"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "New"}}}]}]}`
		shared = `"tools": [{"name": "Bash"}, {"name": "Late"}, {"name": "New"}],
			"messages": [{"role": "user", "content": "hi"}, {"role": "system", "content": [{"type": "text", "text": "news"}]}]}`
	)
	for _, c := range []struct {
		cfg              cloud.Config
		end, betas, body string
	}{
		{bedrock, "/model/eu.anthropic.claude-opus-5-6/invoke-with-response-stream", "", `{"anthropic_version": "bedrock-2023-05-31",
			"anthropic_beta": ["interleaved-thinking-2025-05-14", "per-turn-control-2026-07-01", "thinking-token-count-2026-05-13"],` + shared},
		{claude, "/claude-opus-5-6:streamRawPredict",
			"claude-code-20250219,interleaved-thinking-2025-05-14,per-turn-control-2026-07-01,thinking-token-count-2026-05-13,effort-2025-11-24",
			`{"anthropic_version": "vertex-2023-10-16", "stream": true,` + shared},
	} {
		handler, seen := recorder()
		connect(t, c.cfg, handler).post(t, "/v1/messages?beta=true", http.Header{"Anthropic-Version": {"2023-06-01"}, "Anthropic-Beta": {
			"claude-code-20250219,interleaved-thinking-2025-05-14,context-management-2025-06-27,per-turn-control-2026-07-01," +
				"mid-conversation-tool-changes-2026-07-01,thinking-token-count-2026-05-13,effort-2025-11-24",
		}}, plain)
		got := <-seen
		tb.Equal(t, got.URL, strings.HasSuffix(got.URL, c.end), true)
		tb.Equal(t, "the betas", got.Header.Get("Anthropic-Beta"), c.betas)
		tb.Equal(t, "the body", parse(t, got.Body), parse(t, c.body))
	}
}

func TestBetasThatSomeCallsNeed(t *testing.T) {
	withCredentials(t)
	handler, seen := recorder()
	connect(t, claude, handler).post(t, "/v1/messages", nil, `{"model": "claude-x", "tools": [{"type": "web_search_20250305", "name": "web_search"}]}`)
	tb.Equal(t, "for a search on Vertex", (<-seen).Header.Get("Anthropic-Beta"), "web-search-2025-03-05")
	connect(t, bedrock, handler).post(t, "/v1/messages", http.Header{"Anthropic-Beta": {"effort-2025-11-24"}}, `{"model": "claude-opus-4-5"}`)
	tb.Contains(t, "for Opus 4.5 on Bedrock", (<-seen).Body, `"anthropic_beta":["effort-2025-11-24"]`)
}

func TestModelNames(t *testing.T) {
	withCredentials(t)
	for _, c := range []struct {
		cfg   cloud.Config
		names map[string]string // to "" if the name is refused
	}{
		{bedrock, map[string]string{
			"claude-haiku-4-5": "eu.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-opus-4-6": "eu.anthropic.claude-opus-4-6-v1",
			"global.anthropic.claude-sonnet-4-6":                                          "global.anthropic.claude-sonnet-4-6",
			"arn:aws:bedrock:eu-west-1:123456789012:provisioned-model/anthropic.claude-x": "", "a1b2c3d4e5f6": "", "amazon.nova-pro-v1:0": "",
			"claude-x/../../guardrail": "", "claude-x?a=b": "", "..": "", "": "",
		}},
		{claude, map[string]string{
			"claude-haiku-4-5-20251001": "claude-haiku-4-5@20251001", "claude-opus-4-5": "claude-opus-4-5@20251101",
			"../../../endpoints/1": "", "claude-x:predict#": "", "": "",
		}},
		{gemini, map[string]string{"gemini-2.5-pro": "gemini-2.5-pro", "../../../endpoints/1": "", "a:b": ""}},
	} {
		client := connect(t, c.cfg, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, regexp.MustCompile(`^.*/models?/|/invoke.*|:stream.*`).ReplaceAllString(r.RequestURI, ""))
		})
		for name, want := range c.names {
			if status, got := client.ask(t, name); want != "" {
				tb.Equal(t, name, got, want)
			} else if status != http.StatusNotFound || !strings.Contains(got, "unknown model") {
				t.Errorf("%q was answered %d %s", name, status, got)
			}
		}
	}
}

func TestARNsAreHidden(t *testing.T) {
	withCredentials(t)
	cfg := bedrock
	cfg.Models = map[string]string{"claude-opus-5-6": profile + "1", "*": profile + "2", "bare": "a1b2c3d4e5f6", "small": "claude-haiku-5-5"}
	c := connect(t, cfg, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	tb.Equal(t, "what tenants read", c.Models, map[string]string{"claude-opus-5-6": "claude-opus-5-6", "*": "abc2", "bare": "a1b2c3d4e5f6", "small": "claude-haiku-5-5"})
	for name, id := range cfg.Models {
		_, path := c.ask(t, c.Models[name])
		tb.Contains(t, name, path, id+"/invoke")
	}
}

func TestChatCompletionsAtAzure(t *testing.T) {
	for _, c := range []struct{ query, model, want string }{
		{"", "team-1.5", "200 /openai/v1/chat/completions"},
		{"api-version=2024-10-21", "team-1.5", "200 /openai/deployments/team-1.5/chat/completions"},
		{"api-version=2024-10-21", "../files", "404 "},
	} {
		cfg, path := azure, ""
		cfg.Query = c.query
		client := connect(t, cfg, func(_ http.ResponseWriter, r *http.Request) { path = r.URL.Path })
		resp := client.post(t, "/chat/completions", http.Header{"Api-Key": {"key"}}, fmt.Sprintf(`{"model":%q}`, c.model))
		tb.Equal(t, c.query, fmt.Sprint(resp.StatusCode, " ", path), c.want)
	}
}
