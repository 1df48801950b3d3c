package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

const (
	completions = "/openai/v1/chat/completions"
	askStream   = `{"model":"m","tools":[{"type":"function"}],"stream":true,"stream_options":{"include_usage":true}}`

	roleChunk  = `{"model":"m-1","choices":[{"delta":{"role":"assistant","content":""},"finish_reason":null}],"usage":null,"error":null}`
	wordChunk  = `{"choices":[{"delta":{"content":"word"},"finish_reason":null}]}`
	toolChunk  = `{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"bash","arguments":"{"}}]}}]}`
	usageChunk = `{"choices":[],"usage":{"prompt_tokens":70,"completion_tokens":9,"total_tokens":79}}`
	done       = "[DONE]"
)

func finishChunk(reason string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{},"finish_reason":%q}]}`, reason)
}

func answering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func TestWhatACompletionMayAsk(t *testing.T) {
	const passes, needsPublic = "", `needs the network policy "public"`
	part := func(text string) string { return `{"messages":[{"role":"user","content":[` + text + `]}]}` }
	for body, want := range map[string]string{
		// What OpenCode, Qwen Code and Copilot send.
		`{"max_tokens":9,"reasoning_effort":"low","temperature":1,"tool_choice":"auto","tools":[{"type":"function"},{"type":"custom"}]}`: passes,
		`{"messages":[{"role":"assistant","content":null,"refusal":null,"reasoning_content":"a","reasoning":"a","tool_calls":[]}]}`:      passes,
		`{"messages":[{"role":"tool","content":"a"}],"chat_template_kwargs":{"enable_thinking":false},"n":1,"store":false}`:              passes,
		part(`{"type":"text","text":"a","cache_control":{}},{"type":"image_url","image_url":{"url":"data:,","detail":"low"}}`):           passes,
		part(`{"type":"file","file":{"filename":"a","file_data":"data:,"}},{"type":"input_audio","input_audio":{"data":"AAAA"}}`):        passes,

		`{"web_search_options":{}}`:                                        needsPublic,
		`{"model":"gpt-5-search-api"}`:                                     needsPublic,
		`{"model":"a/b:online"}`:                                           needsPublic,
		`{"tools":[{"type":"web_search"}]}`:                                "tools[0]",
		`{"messages":[{"tools":[{"type":"builtin_function"}]}]}`:           "builtin_function",
		`{"enable_search":true}`:                                           "enable_search",
		`{"plugins":[{"id":"web"}]}`:                                       "plugins",
		`{"models":["dear"]}`:                                              "models",
		`{"model":"cheap","model":"dear"}`:                                 "the model",
		`{"store":true}`:                                                   "store",
		`{"n":2}`:                                                          "at n",
		`{"service_tier":"priority"}`:                                      "service_tier",
		`{"modalities":["text","audio"]}`:                                  "modalities",
		`{"chat_template_kwargs":{"chat_template":"a"}}`:                   "chat_template",
		`{"stream":false,"str\u0065am":true}`:                              "repeated",
		`{"stream_options":{"include_usage":true,"include_usage":false}}`:  "repeated",
		`{"messages":[{"role":"assistant","audio":{"id":"a"}}]}`:           "audio",
		part(`{"type":"image_url","image_url":{"url":"https://a.test/"}}`): "a data URL",
		part(`{"type":"text","image_url":"https://a.test/"}`):              "a data URL",
		part(`{"type":"video_url","video_url":{"url":"https://a.test/"}}`): "a data URL",
		part(`{"type":"file","file":{"file_data":"https://a.test/"}}`):     "a data URL",
		part(`{"type":"file","file":{"file_id":"f"}}`):                     "file_id",
	} {
		for _, policy := range []string{egress.Packages, egress.Public} {
			f := setUp(t, model.OpenAI, answering(`{"usage":{}}`))
			f.link.SetAccess(egress.Access{Policy: egress.Policy{policy}})
			reply := tb.Must(f.stream(t, completions, body))(t)
			if want == passes || want == needsPublic && policy == egress.Public {
				tb.Equal(t, "calls and reply for "+body, fmt.Sprint(f.calls.Load(), reply), `1{"usage":{}}`)
				continue
			}
			tb.Equal(t, "calls for "+body, f.calls.Load(), 0)
			tb.Contains(t, "the failure of "+body, fmt.Sprint(f.Failure()), want)
		}
	}
}

func TestHowCompletionsEnd(t *testing.T) {
	const refusal = `{"choices":[{"delta":{"refusal":"No."}}]}`
	for name, c := range map[string]struct {
		events []string
		code   string
		finish event.FinishReason
		passed string // to the CLI; empty if its stream is cut
	}{
		"whole":                {[]string{finishChunk("stop"), usageChunk, done}, "", "", usageChunk},
		"with no DONE":         {[]string{finishChunk("eos")}, "", "", "eos"},
		"with no reason":       {[]string{done}, "", "", done},
		"too long":             {[]string{finishChunk("length"), usageChunk, done}, "model_error", event.Length, `"stop"`},
		"too long, in a call":  {[]string{toolChunk, finishChunk("length"), done}, "model_error", event.Length, `"length"`},
		"filtered":             {[]string{finishChunk("content_filter"), done}, "model_error", event.ContentFilter, "content_filter"},
		"refused":              {[]string{refusal, finishChunk("stop"), done}, "model_error", event.ContentFilter, done},
		"truncated":            {nil, "model_unavailable", "", ""},
		"overloaded":           {[]string{`{"error":{"type":"server_error","message":"Oops"}}`, done}, "model_unavailable", "", ""},
		"limited":              {[]string{`{"error":{"code":429},"choices":[{"finish_reason":"error"}]}`}, "model_rate_limited", "", ""},
		"an error in words":    {[]string{`{"error":"Oops"}`}, "model_unavailable", "", ""},
		"an error as a reason": {[]string{finishChunk("insufficient_system_resource"), done}, "model_unavailable", "", ""},
		"out of credit":        {[]string{`{"error":{"code":"insufficient_quota","message":"Pay, ` + key + `"}}`, done}, "model_quota", "", "Pay, [key]"},
	} {
		f := setUp(t, model.OpenAI, streaming(sse(roleChunk, wordChunk)+sse(c.events...)))
		reply, err := f.stream(t, completions, askStream)
		tb.Contains(t, name, reply, wordChunk, c.passed)
		record := <-f.spent
		tb.Equal(t, name, []any{err != nil, fault.Code(f.Failure()), record.Code, record.Finish}, []any{c.passed == "", c.code, c.code, c.finish})
	}
}

func TestCompletionsThatAreNoStream(t *testing.T) {
	for choice, want := range map[string]string{
		`"message":{"content":"a"},"finish_reason":"stop"`:                  `200 completed  70 "stop"`,
		`"message":{"content":"a"},"finish_reason":"length"`:                `200 failed length 70 "stop"`,
		`"message":{"content":""},"finish_reason":"content_filter"`:         "400 failed content_filter 70 content_filter",
		`"message":{"content":null,"refusal":"No."},"finish_reason":"stop"`: "400 failed content_filter 70 No.",
	} {
		f := setUp(t, model.OpenAI, answering("\n{\n"+`"choices":[{`+choice+`}],"usage":{"prompt_tokens":70,"completion_tokens":9}}`))
		status, reply := f.call(t, "POST "+completions, nil)
		r, passed := <-f.spent, want[strings.LastIndex(want, " ")+1:]
		tb.Contains(t, choice, reply, passed)
		tb.Equal(t, choice, fmt.Sprintf("%d %s %s %d %s", status, r.Status, r.Finish, r.Tokens.Input, passed), want)
	}
}

func TestACompletionIsHeldUntilItsFirstOutput(t *testing.T) {
	var f *fixture
	whole := sse(roleChunk, wordChunk, finishChunk("stop"), usageChunk, done)
	limited := sse(`{"choices":[],"prompt_filter_results":[]}`, roleChunk, `{"error":{"code":"rate_limit_exceeded","message":"Please try again in 1ms."}}`)
	f = setUp(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
		streaming([]string{limited, whole}[f.calls.Load()-1])(w, r)
	})
	tb.Equal(t, "the reply", tb.Must(f.stream(t, completions, askStream))(t), whole)
	tb.Equal(t, "the context", f.ContextUsed(), 79)
	record := <-f.spent
	tb.Equal(t, "the record", []any{record.Tries, record.Model, record.Tokens, record.Estimated}, []any{2, "m-1", model.Tokens{Input: 70, Output: 9}, false})
}

// OpenCode would try again for the provider's own words.
func TestAFinalOutageDoesNotInviteARetry(t *testing.T) {
	f := setUp(t, model.OpenAI, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Should-Retry", "false")
		http.Error(w, "503 overloaded", http.StatusServiceUnavailable)
	})
	status, reply := f.call(t, "POST "+completions, nil)
	tb.Equal(t, "the reply", []any{status, strings.Contains(reply, "overloaded")}, []any{400, false})
	tb.Contains(t, "the failure", fmt.Sprint(f.Failure()), "503 overloaded")
}

func TestUsageOfCompletions(t *testing.T) {
	for usage, want := range map[string]model.Tokens{
		`"total_tokens":79,"prompt_tokens_details":{"cached_tokens":20,"cache_write_tokens":5},"completion_tokens_details":{"reasoning_tokens":3}`: {
			Input: 70, CacheRead: 20, CacheWrite: 5, Output: 9, Reasoning: 3,
		},
		`"prompt_cache_hit_tokens":64,"prompt_tokens_details":null`: {Input: 70, CacheRead: 64, Output: 9},
		`"cache_read_input_tokens":60`:                              {Input: 70, CacheRead: 60, Output: 9},
		`"total_tokens":179`:                                        {Input: 70, Output: 109, Reasoning: 100},
	} {
		var asked string
		f := setUp(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
			asked = string(tb.Must(io.ReadAll(r.Body))(t))
			holding(w, r, wordChunk, finishChunk("stop"), `{"choices":[],"usage":{"prompt_tokens":70,"completion_tokens":9,`+usage+`}}`, done)
		})
		resp, err := http.Post(f.url+completions, "application/json", strings.NewReader(`{"stream":true,"stream_options":{"include_usage":false}}`))
		tb.Check(t, err)
		records := -1
		for lines := bufio.NewScanner(resp.Body); lines.Scan() && !strings.Contains(lines.Text(), done); {
			if strings.Contains(lines.Text(), `"stop"`) {
				records = len(f.spent)
			}
			tb.Equal(t, "the CLI gets usage that it has not asked for", strings.Contains(lines.Text(), "usage"), false)
		}
		tb.Equal(t, "records, when the CLI has the finish reason", records, 1)
		_ = resp.Body.Close()
		record := <-f.spent
		tb.Equal(t, usage, []any{record.Tokens, record.Estimated}, []any{want, false})
		tb.Equal(t, "the request", asked, `{"stream":true,"stream_options":{"include_usage":true}}`)
	}
}

// Some servers give running totals, which are no reason to trust a reply that is cut.
func TestACutCompletionIsEstimated(t *testing.T) {
	thought := `{"choices":[{"delta":{"reasoning":"%[1]s","reasoning_content":"%[1]s"}}]}`
	f := setUp(t, model.OpenAI, streaming(sse(`{"choices":[{"delta":{"content":"word"}}],"usage":{"prompt_tokens":70}}`, fmt.Sprintf(thought, strings.Repeat("a", 391)), toolChunk)))
	_, _ = f.stream(t, completions, askStream)
	record := <-f.spent
	tb.Equal(t, "the record", []any{record.Tokens, record.Estimated}, []any{model.Tokens{Input: 70, Output: 100}, true})
}

func TestATitleSaysNothingOfTheTurn(t *testing.T) {
	reason := "stop"
	f := setUp(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
		streaming(sse(wordChunk, finishChunk(reason), done))(w, r)
	})
	ask := func(body, ending string) string {
		reason = ending
		tb.Must(f.stream(t, completions, body))(t)
		return fault.Code(f.Failure())
	}
	const title = `{"stream":true}`
	tb.Equal(t, "failures", []string{ask(askStream, "stop"), ask(title, "length"), ask(askStream, "length"), ask(title, "stop")}, []string{"", "", "model_error", "model_error"})
}

func TestCompletionsAreAmended(t *testing.T) {
	for _, c := range []struct{ body, unwanted, refusal, want string }{
		{`{"max_tokens":9}`, `"max_tokens"`, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", `{"max_completion_tokens":9}`},
		{`{"messages":[{"content":"a","reasoning_content":"b"}]}`, "reasoning", "property 'reasoning_content' is unsupported", `{"messages":[{"content":"a"}]}`},
		{`{"stream":true}`, "stream_options", "Unrecognized request argument supplied: stream_options", `{"stream":true}`},
		{`{"top_k":1,"top_p":1}`, "top_k", "Unknown parameter: 'top_k'.", `{"top_p":1}`},
	} {
		var last string
		f := setUp(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
			if last = string(tb.Must(io.ReadAll(r.Body))(t)); strings.Contains(last, c.unwanted) {
				http.Error(w, c.refusal, http.StatusBadRequest)
			} else {
				fmt.Fprint(w, `{"usage":{}}`)
			}
		})
		for _, calls := range []int32{2, 3} {
			tb.Must(f.stream(t, completions, c.body))(t)
			tb.Equal(t, c.body, []any{f.calls.Load(), last, f.Failure()}, []any{calls, c.want, nil})
		}
	}
}
