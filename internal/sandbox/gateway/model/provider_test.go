package model_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

// A world has providers that are handlers, and notes what they and a turn are told.
type world struct {
	providers model.Providers
	proxy     *model.Proxy
	sent      []sent
	notices   []string
	records   []string
}

type sent struct {
	Provider, URI, Body string
	Header              http.Header
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// add adds a provider, whose key is its name and "-key".
func (w *world) add(name string, api *model.API, answer http.HandlerFunc, fallbacks ...string) *model.Provider {
	p := &model.Provider{Name: name, API: api, URL: "http://" + name + ".invalid", Key: name + "-key", KeyVars: []string{"KEY"}, Fallbacks: fallbacks}
	p.Transport = func(http.RoundTripper) http.RoundTripper {
		return roundTrip(func(r *http.Request) (*http.Response, error) {
			body, _ := io.ReadAll(r.Body)
			w.sent, r.Body = append(w.sent, sent{name, r.URL.RequestURI(), string(body), r.Header}), io.NopCloser(strings.NewReader(string(body)))
			reply := httptest.NewRecorder()
			answer(reply, r)
			return reply.Result(), nil
		})
	}
	if w.providers == nil {
		w.providers = make(model.Providers)
	}
	w.providers[name] = p
	return p
}

// begin starts a turn at a provider.
func (w *world) begin(provider string, caller model.Caller) {
	w.proxy = model.NewClient(w.providers).NewProxy(model.Grant{
		API: w.providers[provider].API, Provider: provider, Caller: caller, RetryTime: 3 * time.Minute, Progress: func() {},
		Notice: func(text string) { w.notices = append(w.notices, text) },
		Ended: func(r model.Record) {
			w.records = append(w.records, fmt.Sprint(r.Provider, " ", r.Asked, " ", r.Sent, " ", r.Status))
		},
	}, func() bool { return false }, func(string) {})
}

// call returns the reply's body, and forgets what the calls before have caused.
func (w *world) call(path, body string) string {
	w.sent, w.notices, w.records = nil, nil, nil
	reply := httptest.NewRecorder()
	defer func() { _ = recover() }() // A reply that breaks off aborts its handler.
	w.proxy.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, w.proxy.API.Path+path, strings.NewReader(body)))
	return reply.Body.String()
}

func (w *world) last() sent { return w.sent[len(w.sent)-1] }

func streams(events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, e := range events {
			fmt.Fprintf(w, "data: %s\n\n", e)
		}
	}
}

func fails(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

const (
	messages  = "/v1/messages"
	askOpus   = `{"max_tokens":1, "model": "opus","messages":[],"stream":true}`
	textEvent = `{"type":"content_block_start","content_block":{"type":"text"}}`
)

var answers = streams(textEvent, `{"type":"message_stop"}`)

func TestWhatAProviderIsSent(t *testing.T) {
	w := new(world)
	p := w.add("other", model.Anthropic, answers)
	tb.Check(t, p.SetURL("http://other.invalid/claude/?api-version=9"))
	p.KeyHeader, p.Header, p.Models = "authorization", http.Header{"X-Team": {"blue"}}, map[string]string{"opus": `big"one`, "*": "small"}
	w.begin("other", model.Caller{OwnKeys: model.Keys{"anthropic": "own"}, SpareKeys: model.Keys{"anthropic": "spare"}})
	w.call(messages+"?beta=true&api-version=1", askOpus)
	tb.Equal(t, "the call", w.last(), sent{
		"other", "/claude/v1/messages?api-version=9&beta=true", `{"max_tokens":1, "model": "big\"one","messages":[],"stream":true}`,
		http.Header{"Authorization": {"Bearer other-key"}, "X-Team": {"blue"}},
	})
	w.call(messages, `{"model":"haiku"}`)
	tb.Equal(t, "records", w.records, []string{"other haiku small completed"})

	p = w.add("local", model.Google, streams())
	p.Key, p.KeyVars, p.Models = "", nil, map[string]string{"pro": "team/pro?x#y"}
	w.begin("local", model.Caller{SpareKeys: model.Keys{"google": "spare"}})
	w.call("/v1beta/models/pro:streamGenerateContent?alt=sse", "{}")
	tb.Equal(t, "the call", w.last(), sent{"local", "/v1beta/models/team%2Fpro%3Fx%23y:streamGenerateContent?alt=sse", "{}", http.Header{}})
}

func TestErrorsHaveNoSecrets(t *testing.T) {
	w := new(world)
	p := w.add("other", model.Anthropic, func(w http.ResponseWriter, r *http.Request) {
		fails(http.StatusBadRequest, fmt.Sprint("Bad: ", r.URL, r.URL.Query(), r.Header, strings.Fields(r.Header.Get("X-Pass"))[1]))(w, r)
	})
	p.Query, p.Header = "v=SECRET-1&sig=SECRET%2Bsignature", http.Header{"X-Pass": {"Bearer SECRET-pass"}}
	w.begin("other", model.Caller{OwnKeys: model.Keys{"other": "SECRET-key"}})
	if told := w.call(messages, askOpus) + w.proxy.Failure().Error(); strings.Contains(told, "SECRET") || !strings.Contains(told, `The provider "other" answered 400: Bad`) {
		t.Error(told)
	}
}

func TestWhichFailuresFallBack(t *testing.T) {
	const overload = `{"type":"error","error":{"type":"overloaded_error"}}`
	for name, c := range map[string]struct {
		first     http.HandlerFunc
		fallsBack bool
	}{
		"an overload":               {fails(529, "Overloaded"), true},
		"a rate limit":              {fails(429, "Try again in 1h."), true},
		"an overload in the stream": {streams(`{"type":"message_start"}`, overload), true},
		"a cut before any output":   {streams(`{"type":"message_start"}`), true},
		"a page for signing in":     {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Please sign in") }, true},
		"an overload as a 200":      {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, overload) }, true},
		"an overload after output":  {streams(textEvent, overload), false},
		"a wrong key":               {fails(401, "No"), false},
		"a bad request":             {fails(400, "No"), false},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, began := new(world), time.Now()
			w.add("first", model.Anthropic, c.first, "second")
			w.add("second", model.Anthropic, answers)
			w.begin("first", model.Caller{})
			reply := w.call(messages, askOpus)
			tb.Equal(t, name+" falls back", w.last().Provider == "second", c.fallsBack)
			if !c.fallsBack {
				return
			}
			tb.Equal(t, "records", w.records, []string{"first opus opus failed", "second opus opus completed"})
			tb.Contains(t, "the notice", w.notices[len(w.notices)-1], `from "first" to "second"`)
			if strings.Contains(reply, "message_start") || w.proxy.Failure() != nil || time.Since(began) > 5*time.Second {
				t.Errorf("%s: after %s, the reply is %q and the failure %v", name, time.Since(began), reply, w.proxy.Failure())
			}
		})
	}
}

func TestAProviderThatNeverAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, began := new(world), time.Now()
		w.add("first", model.Anthropic, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "second")
		w.add("second", model.Anthropic, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Hour)
			answers(w, r)
		})
		w.begin("first", model.Caller{})
		w.call(messages, askOpus)
		tb.Equal(t, "records", w.records, []string{"first opus opus failed", "second opus opus completed"})
		tb.Equal(t, "the time", time.Since(began), time.Hour+2*time.Minute)
	})
}

func TestAnErrorWithTheStatus200HasNoKey(t *testing.T) {
	for _, body := range []string{askOpus, `{"model":"opus"}`} {
		w := new(world)
		w.add("first", model.Anthropic, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"error":{"code":401,"message":"bad key first-key"}}`)
		})
		w.begin("first", model.Caller{})
		tb.Equal(t, "times that the key is hidden", strings.Count(w.call(messages, body)+w.proxy.Failure().Error(), "bad key [key]"), 2)
	}
}

func TestAFallbackThatCannotReadTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(world)
		w.add("first", model.Anthropic, fails(503, "Down"), "second")
		w.add("second", model.Anthropic, fails(400, "Unknown field"))
		w.begin("first", model.Caller{})
		w.call(messages, askOpus)
		if failure, _ := errors.AsType[*model.Error](w.proxy.Failure()); failure.Rejected || !strings.Contains(failure.Error(), "Unknown field") {
			t.Errorf("got %+v, which blames the history or hides the cause", *failure)
		}
	})
}

func TestAChainOfFallbacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, down := new(world), fails(503, "Down")
		second := answers
		w.add("first", model.Anthropic, down, "private", "keyless", "broken")
		w.add("private", model.Anthropic, answers).Tenants = []string{"other"}
		w.add("keyless", model.Anthropic, answers).Key = ""
		w.add("broken", model.Anthropic, fails(401, "No"), "first", "second")
		w.add("second", model.Anthropic, func(w http.ResponseWriter, r *http.Request) { second(w, r) }, "first").Models = map[string]string{"opus": "its-opus"}
		w.begin("first", model.Caller{Tenant: "acme", OwnKeys: model.Keys{"first": "acmes"}})
		whole := []string{"first opus opus failed", "broken opus opus failed", "second opus its-opus completed"}

		w.call(messages, askOpus)
		tb.Equal(t, "records", w.records, whole)
		for _, s := range w.sent {
			tb.Equal(t, "the key", s.Header.Get("X-Api-Key"), strings.Replace(s.Provider+"-key", "first-key", "acmes", 1))
		}
		w.call(messages, askOpus)
		tb.Equal(t, "records of the next call", w.records, whole[2:])
		time.Sleep(time.Minute)
		w.call(messages, askOpus)
		tb.Equal(t, "records after a while", w.records, whole)

		second = down
		w.call(messages, askOpus)
		tb.Equal(t, "records when all fail", w.records, []string{"second opus its-opus failed", whole[0], whole[1]})
	})
}

func TestReasoningFromElsewhere(t *testing.T) {
	for api, c := range map[*model.API]struct{ path, refusal, body, want string }{
		model.OpenAI: {
			"/responses", `{"error":{"code":"invalid_encrypted_content"}}`,
			`{"input":[{"type":"reasoning","encrypted_content":"FOREIGN"},{"type":"function_call","id":"fc_1","call_id":"c"}]}`,
			`{"input":[{"call_id":"c","type":"function_call"}]}`,
		},
		model.Anthropic: {
			messages, "messages.1.content.0: Invalid `signature` in `thinking` block",
			`{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":[{"type":"redacted_thinking"}]},{"role":"assistant","content":[{"type":"thinking","signature":"FOREIGN"},{"type":"text"}]}]}`,
			`{"messages":[{"role":"user","content":"a"},{"content":[{"type":"text"}],"role":"assistant"}]}`,
		},
		model.Google: {
			"/v1beta/models/m:generateContent", "Corrupted thought signature.",
			`{"contents":[{"parts":[{"text":"a"},{"functionCall":{},"thoughtSignature":"FOREIGN"}]}]}`,
			`{"contents":[{"parts":[{"text":"a"},{"functionCall":{},"thoughtSignature":"skip_thought_signature_validator"}]}]}`,
		},
	} {
		w := new(world)
		w.add("other", api, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "FOREIGN") {
				http.Error(w, c.refusal, http.StatusBadRequest)
			} else {
				fmt.Fprint(w, "{}")
			}
		})
		w.begin("other", model.Caller{})
		for _, tries := range []int{2, 1} {
			w.call(c.path, c.body)
			tb.Equal(t, "tries", len(w.sent), tries)
			tb.Equal(t, "the body", w.last().Body, c.want)
			tb.Check(t, w.proxy.Failure())
		}
	}
}

func TestTarget(t *testing.T) {
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"/llama/props":   `{"default_generation_settings":{"n_ctx":40960},"model_alias":"a.gguf"}`,
			"/ollama/api/ps": `{"models":[{"name":"other:8b","context_length":4096},{"name":"qwen:latest","context_length":65536}]}`,
		}[r.URL.Path])
	}))
	defer local.Close()
	llama, ollama := local.URL+"/llama/v1", local.URL+"/ollama/v1"
	for want, p := range map[model.Target]model.Provider{
		{Model: "a.gguf", ContextSize: 40960}: {URL: llama},
		{Model: "a.gguf", ContextSize: 2000}:  {URL: llama, ContextSize: 2000},
		{Model: "qwen", ContextSize: 65536}:   {URL: ollama, Models: map[string]string{"*": "qwen"}},
		{Model: "unloaded"}:                   {URL: ollama, Model: "unloaded"},
		{}:                                    {URL: llama, KeyVars: []string{"KEY"}},
		{Model: "m", ContextSize: 3000}:       {Model: "m", ContextSize: 2000, Models: map[string]string{"m": "n"}, ContextSizes: map[string]int64{"n": 3000}},
	} {
		p.Name, p.API = "local", model.OpenAI
		tb.Equal(t, "the target", model.NewClient(model.Providers{"local": &p}).Target(t.Context(), &p, ""), want)
	}
}

// The errors have the forms that the services give them.
func TestProbe(t *testing.T) {
	page := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") }
	const key, name, route = "Check the key in KEY", `The model "m-1" is unknown`, "The URL or the API is wrong"
	for _, c := range []struct {
		api    *model.API
		answer http.HandlerFunc
		want   string
	}{
		{model.Anthropic, streams(`{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`, `{"type":"message_stop"}`), "m-1 answered at http://other.invalid in"},
		{model.OpenAI, streams(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), "m-1 answered"},
		{model.OpenAI, fails(401, `{"error":{"message":"Incorrect API key provided: other-key.","code":"invalid_api_key"}}`), key},
		{model.Google, fails(400, `{"error":{"message":"API key not valid.","details":[{"reason":"API_KEY_INVALID"}]}}`), key},
		{model.OpenAI, fails(400, `{"error":{"message":"The requested model 'm-1' does not exist.","code":"model_not_found"}}`), name},
		{model.OpenAI, fails(404, `{"error":{"code":"DeploymentNotFound","message":"The API deployment for this resource does not exist."}}`), name},
		{model.Anthropic, fails(404, `{"type":"error","error":{"type":"not_found_error","message":"model: m-1"}}`), name},
		{model.Google, fails(404, `{"error":{"message":"models/m-1 is not found for API version v1beta"}}`), name},
		{model.Google, fails(404, `Cannot POST /v1beta/models/m-1:streamGenerateContent`), route},
		{model.OpenAI, fails(404, `404 page not found`), "Most such URLs end in /v1."},
		{model.OpenAI, page, route},
		{model.OpenAI, answers, route},
		{model.OpenAI, fails(429, `{"error":{"code":"insufficient_quota"}}`), "no credit"},
		{model.Anthropic, streams(`{"type":"error","error":{"type":"overloaded_error"}}`), "down or overloaded"},
	} {
		w := new(world)
		p := w.add("other", c.api, c.answer)
		p.Query = "sig=other-key-2"
		found, err := model.NewClient(w.providers).Probe(t.Context(), p, "m-1")
		said := fmt.Sprint(found, err)
		tb.Contains(t, "the finding", said, c.want)
		tb.Equal(t, "it has a secret", strings.Contains(said, "other-key"), false)
		tb.Equal(t, "calls of its first protocol", len(slices.DeleteFunc(w.sent, func(s sent) bool { return strings.Contains(s.URI, "/chat/") })), 1)
	}
}

func TestProbeOfChatCompletions(t *testing.T) {
	const onlyChat = "m-1 answered at http://other.invalid"
	whole, noRoute := streams(`{"choices":[{"delta":{"content":"O"},"finish_reason":"length"}]}`), fails(404, `Not Found`)
	for _, c := range []struct {
		responses, chat http.HandlerFunc
		want            []string
	}{
		{noRoute, whole, []string{onlyChat, "Codex cannot use it", "answered 404"}},
		{fails(400, `{"error":{"message":"The model m-1 does not support this API."}}`), whole, []string{onlyChat, "Codex cannot use it"}},
		{noRoute, fails(401, `{"error":{"message":"Wrong key."}}`), []string{"Check the key in KEY"}},
		{noRoute, fails(404, `{"error":{"code":"model_not_found"}}`), []string{`The model "m-1" is unknown`}},
		{noRoute, noRoute, []string{"The URL or the API is wrong"}},
	} {
		w := new(world)
		p := w.add("other", model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
			map[string]http.HandlerFunc{"/responses": c.responses, "/chat/completions": c.chat}[r.URL.Path](w, r)
		})
		found, err := model.NewClient(w.providers).Probe(t.Context(), p, "m-1")
		tb.Contains(t, "the finding", fmt.Sprint(found, err), c.want...)
		tb.Equal(t, "it failed", err != nil, c.want[0] != onlyChat)
	}
}
