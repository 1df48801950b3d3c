package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	tb "github.com/berth/berth/internal/testbed"
)

var streamPaths = map[*gateway.Provider]string{
	gateway.OpenAI: "/openai/v1/responses", gateway.Anthropic: messages, gateway.Google: "/google/v1beta/models/m:streamGenerateContent?alt=sse",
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

func TestEndings(t *testing.T) {
	for _, c := range []struct {
		provider           *gateway.Provider
		last, code, reason string
	}{
		{gateway.OpenAI, `{"type":"response.completed","response":{"error":null}}`, "", ""},
		{gateway.OpenAI, `{"type":"response.incomplete"}`, "", ""},
		{gateway.OpenAI, `{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded","message":"Slower, ` + key + `."}}}`, "model_rate_limited", "Slower, [key]."},
		{gateway.OpenAI, `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"Long"}}}`, "model_error", "Long"},
		{gateway.OpenAI, `{"type":"error","error":{"type":"insufficient_quota","code":"insufficient_quota","message":"Pay"}}`, "model_quota", "Pay"},
		{gateway.OpenAI, `{"type":"error","code":"server_error","message":"Oops"}`, "model_unavailable", "Oops"},
		{gateway.Anthropic, `{"type": "message_stop"   }`, "", ""},
		{gateway.Anthropic, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, "model_unavailable", "Overloaded"},
		{gateway.Google, `{"candidates":[{"finishReason":"MAX_TOKENS"}]}`, "", ""},
		{gateway.Google, `{"candidates":[{"finishReason":"RECITATION"}]}`, "model_error", "RECITATION"},
		{gateway.Google, `{"promptFeedback":{"blockReason":"SAFETY"}}`, "model_error", "blocked the prompt: SAFETY"},
	} {
		stream := ": a comment\n\nevent: x\r\ndata: " + c.last + "\r\n\r\n"
		f := setUp(t, c.provider, streaming(stream))
		reply, err := f.stream(t, streamPaths[c.provider], "{}")
		if c.code == "model_unavailable" { // It becomes a cut, for the CLI to retry.
			stream = ": a comment\n\n"
		}
		tb.Equal(t, "the reply", reply, strings.ReplaceAll(stream, key, "[key]"))
		tb.Equal(t, "it is cut", err != nil, c.code == "model_unavailable")
		tb.Equal(t, "the code of "+c.last, fault.Code(f.Failure()), c.code)
		tb.Contains(t, "the failure", fmt.Sprint(f.Failure()), c.reason)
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
		f := setUp(t, gateway.Google, streaming(first+rest))
		reply := tb.Must(f.stream(t, streamPaths[gateway.Google], "{}"))(t)
		tb.Equal(t, "the reply", reply, first+`data: {"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`+"\n\n")
		tb.Equal(t, "code", fault.Code(f.Failure()), "model_unavailable")
		tb.Contains(t, "the failure", fmt.Sprint(f.Failure()), reason)
	}
}

func TestLastEventWithNoBlankLine(t *testing.T) {
	setUp(t, gateway.Anthropic, streaming(firstEvent+strings.TrimSpace(lastEvent))).succeed(t)
}

func TestFailedReplyIsChargedOnceOutputHasBegun(t *testing.T) {
	for deltas, want := range map[int]int64{0: 0, 5: 1000} {
		output := strings.Repeat(`data: {"type":"response.output_text.delta"}`+"\n\n", deltas)
		f := setUp(t, gateway.OpenAI, streaming(output+`data: {"type":"response.failed","response":{"usage":null}}`+"\n\n"))
		tb.Must(f.stream(t, streamPaths[gateway.OpenAI], strings.Repeat(" ", 4000)))(t)
		tb.Equal(t, "input tokens", (<-f.spent).Input, want)
	}
}
