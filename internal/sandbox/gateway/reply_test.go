package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

var streamPaths = map[*model.API]string{
	model.OpenAI: "/openai/v1/responses", model.Anthropic: messages, model.Google: "/google/v1beta/models/m:streamGenerateContent?alt=sse",
}

// streaming returns a provider that sends a stream byte by byte.
func streaming(stream string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range len(stream) {
			fmt.Fprint(w, stream[i:i+1])
			_ = http.NewResponseController(w).Flush()
		}
	}
}

// sse returns a stream of events with these data.
func sse(data ...string) (stream string) {
	for _, d := range data {
		stream += "event: x\r\ndata: " + d + "\r\n\r\n"
	}
	return stream
}

var firstOutput = map[*model.API]string{
	model.OpenAI:    `{"type":"response.output_text.delta"}`,
	model.Anthropic: `{"type":"content_block_start","content_block":{"type":"text"}}`,
	model.Google:    `{"candidates":[{"content":{"parts":[{"text":"a"}]}}]}`,
}

func TestEndings(t *testing.T) {
	for _, c := range []struct {
		provider           *model.API
		last, code, reason string
		cut                bool // for the CLI to retry
	}{
		{model.OpenAI, `{"type":"response.completed","response":{"error":null}}`, "", "", false},
		{model.OpenAI, `{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded","message":"Slower, ` + key + `."}}}`, "model_rate_limited", "Slower, [key].", true},
		{model.OpenAI, `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"Long ` + key + `"}}}`, "model_error", "Long", false},
		{model.OpenAI, `{"type":"error","error":{"type":"insufficient_quota","code":"insufficient_quota","message":"Pay"}}`, "model_quota", "Pay", false},
		{model.OpenAI, `{"type":"error","code":"server_error","message":"Oops"}`, "model_unavailable", "Oops", true},
		{model.Anthropic, `{"type": "message_stop"   }`, "", "", false},
		{model.Anthropic, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, "model_unavailable", "Overloaded", true},
		{model.Google, `{"candidates":[{"finishReason":"STOP"}]}`, "", "", false},
		{model.Google, `{"candidates":[{"finishReason":"OTHER"}]}`, "model_error", "OTHER", false},
	} {
		first := ": a comment\n\n" + sse(firstOutput[c.provider])
		stream := first + sse(c.last)
		f := setUp(t, c.provider, streaming(stream))
		reply, err := f.stream(t, streamPaths[c.provider], "{}")
		if c.cut {
			stream = first
		}
		tb.Equal(t, "the reply", reply, strings.ReplaceAll(stream, key, "[key]"))
		tb.Equal(t, "it is cut", err != nil, c.cut)
		tb.Equal(t, "the code of "+c.last, fault.Code(f.Failure()), c.code)
		tb.Contains(t, "the failure", fmt.Sprint(f.Failure()), c.reason)
	}
}

func TestRepliesThatEndEarly(t *testing.T) {
	length, filter := model.Error{Finish: event.Length}, model.Error{Finish: event.ContentFilter, Rejected: true}
	const stop, toolUse = `{"type":"message_stop"}`, `{"type":"content_block_start","content_block":{"type":"tool_use"}}`
	for _, c := range []struct {
		provider *model.API
		rest     string
		want     model.Error
		passed   string // to the CLI
	}{
		{model.OpenAI, sse(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), length, `"response.completed"`},
		{model.OpenAI, sse(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`), filter, `"response.completed"`},
		{model.OpenAI, sse(`{"type":"response.completed","response":{"output":[{"content":[{"type":"refusal","refusal":"No."}]}]}}`), filter, `"response.completed"`},
		{model.Anthropic, sse(`{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`, stop), length, `"end_turn"`},
		{model.Anthropic, sse(toolUse, `{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`, stop), length, `"max_tokens"`},
		{model.Anthropic, sse(`{"type":"message_delta","delta":{"stop_reason":"refusal"}}`, stop), filter, `"refusal"`},
		{model.Google, sse(`{"candidates":[{"finishReason":"MAX_TOKENS"}]}`), length, "MAX_TOKENS"},
		{model.Google, sse(`{"candidates":[{"finishReason":"RECITATION"}]}`), filter, "RECITATION"},
		{model.Google, sse(`{"candidates":[{"finishReason":"IMAGE_SAFETY"}]}`), filter, "IMAGE_SAFETY"},
	} {
		f := setUp(t, c.provider, streaming(sse(firstOutput[c.provider])+c.rest))
		tb.Contains(t, "the reply", tb.Must(f.stream(t, streamPaths[c.provider], "{}"))(t), firstOutput[c.provider], c.passed)
		tb.Equal(t, c.rest, f.traits(), traits(c.want))
	}
}

func TestRepliesThatKeepEndingEarly(t *testing.T) {
	for provider, c := range map[*model.API]struct {
		rest  string
		calls int
	}{
		model.OpenAI:    {sse(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), 3},
		model.Anthropic: {sse(`{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`, `{"type":"message_stop"}`), 3},
		model.Google:    {sse(`{"candidates":[{"finishReason":"MAX_TOKENS"}]}`), 1},
	} {
		f := setUp(t, provider, streaming(sse(firstOutput[provider])+c.rest))
		for range 5 {
			tb.Must(f.stream(t, streamPaths[provider], "{}"))(t)
		}
		tb.Equal(t, "calls and notices", []int{int(f.calls.Load()), len(f.notices)}, []int{c.calls, c.calls - 1})
		tb.Equal(t, "the failure", f.traits(), traits(model.Error{Finish: event.Length}))
	}
}

// Until the model's first output, the CLI has been sent nothing, and the gateway can still decide.
func TestRefusalsBeforeAnyOutput(t *testing.T) {
	for _, c := range []struct {
		provider      *model.API
		refusal, last string // last is empty if there is to be no retry
	}{
		{model.OpenAI, sse(`{"type":"response.created"}`, `{"type":"error","error":{"code":"rate_limit_exceeded","message":"Please try again in 1ms."}}`), `{"type":"response.completed"}`},
		{model.Anthropic, sse(`{"type":"message_start"}`, `{"type":"ping"}`, `{"type":"error","error":{"type":"overloaded_error"}}`), `{"type":"message_stop"}`},
		{model.Google, `{"error":{"code":503}}` + "\n", `{"candidates":[{"finishReason":"STOP"}]}`},
		{model.Google, sse(`{"promptFeedback":{"blockReason":"SAFETY"}}`), ""},
		{model.Google, sse(`{"candidates":[{"content":{"parts":[{"text":""}]},"finishReason":"SAFETY"}]}`), ""},
		{model.Anthropic, sse(`{"type":"message_start"}`, `{"type":"message_delta","delta":{"stop_reason":"refusal"}}`), ""},
	} {
		var f *fixture
		whole := sse(firstOutput[c.provider], c.last)
		f = setUp(t, c.provider, func(w http.ResponseWriter, r *http.Request) {
			streaming([]string{c.refusal, whole}[f.calls.Load()-1])(w, r)
		})
		reply := tb.Must(f.stream(t, streamPaths[c.provider], "{}"))(t)
		if c.last == "" {
			tb.Contains(t, "the reply", reply, "invalid_request_error")
			tb.Equal(t, c.refusal, f.traits(), traits(model.Error{Finish: event.ContentFilter, Rejected: true}))
			continue
		}
		tb.Check(t, f.Failure())
		tb.Equal(t, "the reply", reply, whole)
		tb.Equal(t, "notices", len(f.notices), 1)
	}
}

// Gemini CLI can neither read half an event, nor be relied on to see an error that shares a packet with one.
func TestBrokenGoogleStreams(t *testing.T) {
	const first = `data: {"candidates":[{"content":{"parts":[{"functionCall":{"args":{"finishReason":"STOP","error":{}}}}]}}]}` + "\r\n\r\n"
	for rest, reason := range map[string]string{
		"":               "cut off",
		`data: {"candid`: "cut off",
		"{\n  \"error\": {\n    \"code\": 503,\n    \"message\": \"Busy\"\n  }\n}\n": "Busy",
	} {
		f := setUp(t, model.Google, streaming(first+rest))
		reply := tb.Must(f.stream(t, streamPaths[model.Google], "{}"))(t)
		tb.Equal(t, "the reply", reply, first+`data: {"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`+"\n\n")
		tb.Equal(t, "code", fault.Code(f.Failure()), "model_unavailable")
		tb.Contains(t, "the failure", fmt.Sprint(f.Failure()), reason)
	}
}

func TestLastEventWithNoBlankLine(t *testing.T) {
	setUp(t, model.Anthropic, streaming(firstEvent+strings.TrimSpace(lastEvent))).succeed(t)
}

func TestFailedReplyIsChargedOnceOutputHasBegun(t *testing.T) {
	for deltas, want := range map[int]int64{0: 0, 5: 1000} {
		output := strings.Repeat(`data: {"type":"response.output_text.delta"}`+"\n\n", deltas)
		f := setUp(t, model.OpenAI, streaming(output+`data: {"type":"response.failed","response":{"usage":null}}`+"\n\n"))
		tb.Must(f.stream(t, streamPaths[model.OpenAI], "{}"+strings.Repeat(" ", 3998)))(t)
		tb.Equal(t, "input tokens", (<-f.spent).Tokens.Input, want)
	}
}
