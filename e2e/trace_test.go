package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

const callerSpan = "00f067aa0ba902b7"

// newParent returns the id of a new trace, and the header that names the caller's span in it.
func newParent() (traceID, header string) {
	traceID = fmt.Sprintf("%x", tb.Marker()+"0123456789abcdef")[:32]
	return traceID, "00-" + traceID + "-" + callerSpan + "-01"
}

func withNewParent(t *testing.T) (_ context.Context, traceID string) {
	traceID, header := newParent()
	return berth.WithTraceParent(t.Context(), header), traceID
}

func TestTraces(t *testing.T) {
	t.Parallel()
	collector := newCollector(t)
	s := newServer(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.url, "--cors-origins=https://app.test")
	chat, secret := s.chat(t, berth.ChatOptions{}), unique()
	turns := "/v1/chats/" + chat.ID + "/turns"

	work, header := newParent()
	s.request(t, "POST", turns, marshal(object{"message": "SHELL echo " + secret + "; false"}), "Traceparent", header, "Tracestate", "app=1")
	failed, header := newParent()
	s.request(t, "POST", turns, `{"message": "ERR401"}`, "Traceparent", header, "Tracestate", "app="+strings.Repeat("x", 250)+strings.Repeat(",b=c", 5000))
	s.request(t, "POST", turns, `{"message": "TEXT"}`, "Traceparent", "00-"+strings.Repeat("0", 32)+"-"+callerSpan+"-01")
	unsampled, header := newParent()
	s.request(t, "POST", turns, `{"message": "TEXT"}`, "Traceparent", strings.TrimSuffix(header, "1")+"0")
	ids := make([]string, 4)
	for i := range ids {
		ids[i] = timelineOf(t, chat, i+1).TraceID
	}
	tb.Equal(t, "the records' traces", []string{ids[0], ids[1], ids[3]}, []string{work, failed, ""})

	var inDialects []string
	for path, body := range map[string]string{
		"/v1/ai/chat":    `{"id": "ai", "messages": [{"id": "m", "role": "user", "parts": [{"type": "text", "text": "TEXT"}]}]}`,
		"/agent-api/run": `{"type": "agent.run", "message": "TEXT"}`,
		chatAPI:          `{"message": "TEXT"}`,
	} {
		id, header := newParent()
		s.request(t, "POST", path, body, "Traceparent", header)
		inDialects = append(inDialects, id)
	}
	preflight := s.request(t, "OPTIONS", turns, "", "Origin", "https://app.test", "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "traceparent,tracestate")
	tb.Equal(t, "headers that a page may send", preflight.header.Get("Access-Control-Allow-Headers"), "traceparent,tracestate")
	tb.Check(t, chat.Delete(t.Context()))
	tb.Check(t, s.stop())

	trace := collector.trace(t, work)
	tb.Equal(t, "the trace", trace.outline(callerSpan), "invoke_agent codex(chat stub-codex, execute_tool Bash, chat stub-codex)")
	trace.only(t, "invoke_agent").has(t, object{
		"tracestate": "app=1", "service.name": "berth", "gen_ai.conversation.id": chat.ID, "gen_ai.provider.name": "anthropic", "berth.turn": "1",
		"gen_ai.usage.input_tokens": "200", "gen_ai.usage.cache_read.input_tokens": "40", "gen_ai.usage.output_tokens": "20", "error.type": "",
	})
	trace.only(t, "execute_tool").has(t, object{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "Bash", "error.type": "tool_error"})
	trace = collector.trace(t, failed)
	trace.only(t, "invoke_agent").has(t, object{"error.type": "model_auth", "status": "STATUS_CODE_ERROR", "message": "", "tracestate": ""})
	trace.only(t, "chat").has(t, object{"error.type": "model_auth", "http.response.status_code": "401", "kind": "SPAN_KIND_CLIENT"})
	tb.Equal(t, "with a parent that is not valid", collector.trace(t, ids[2]).outline(""), "invoke_agent codex(chat stub-codex)")
	for _, id := range inDialects {
		tb.Equal(t, "in a dialect", collector.trace(t, id).outline(callerSpan), "invoke_agent codex(chat stub-codex)")
	}
	if all := fmt.Sprint(collector.all()); strings.Contains(all, secret) || strings.Contains(all, unsampled) {
		t.Errorf("the spans have %s or %s: %s", secret, unsampled, all)
	}
}

// One message waits for a person, and another behind it, while their node stops.
func TestATraceOutlivesItsServer(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, collector *collector, entry, owner *server, stop func() (after *server)) {
		chat := owner.chat(t, berth.ChatOptions{Approvals: berth.ApprovalsAlways})
		say(t, chat, "TEXT")
		chat = via(t, entry, chat)
		var posted []berth.PostedMessage
		var ids []string
		for _, text := range []string{"SHELL echo approved", "TEXT"} {
			ctx, id := withNewParent(t)
			posted, ids = append(posted, tb.Must(chat.Post(ctx, berth.Post{Message: berth.Message{Text: text}}))(t)), append(ids, id)
		}
		call, _ := awaitEvent[event.CallRequested](t, chat, posted[0].Seq)
		after := stop()
		chat = via(t, after, chat)
		spend(t, chat, 2, func(p berth.Timing) int64 { return p.WaitingMS })
		tb.Must(chat.Answer(t.Context(), call.ID, yes))(t)
		turnOf(t, chat, posted[1])
		record := timelineOf(t, chat, 2)
		wait := spanOf(t, record, "waiting approval")
		tb.Equal(t, "the wait", []string{wait.ID, wait.ParentID}, []string{call.ID, call.ToolID})
		if tool := spanOf(t, record, "tool"); record.Timing.ToolsMS > tool.DurationMS-wait.DurationMS || spanOf(t, record, "waking").StartedAt.Before(wait.StartedAt) {
			t.Errorf("the paused turn: %+v", record)
		}
		tb.Check(t, after.stop())
		tb.Equal(t, "its trace", collector.trace(t, ids[0]).outline(callerSpan), "invoke_agent codex(chat stub-codex, execute_tool Bash(waiting approval), chat stub-codex)")
		tb.Equal(t, "the next one's", collector.trace(t, ids[1]).outline(callerSpan), "invoke_agent codex(chat stub-codex)")
	}
	t.Run("a restart", func(t *testing.T) {
		t.Parallel()
		collector := newCollector(t)
		s := newServer(t, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+collector.url+"/v1/traces")
		check(t, collector, s, s, func() *server { tb.Check(t, s.stop()); s.start(t); return s })
	})
	t.Run("a node that forwards, and takes over", func(t *testing.T) {
		t.Parallel()
		collector := newCollector(t)
		c := newCluster(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.url)
		check(t, collector, c.b, c.a, func() *server { tb.Check(t, c.a.stop()); return c.b })
	})
}

func TestACollectorThatNeverAnswers(t *testing.T) {
	t.Parallel()
	asked := make(chan bool, 1)
	stuck := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		asked <- true
		<-r.Context().Done()
	}))
	defer stuck.Close()
	s := newServer(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+stuck.URL)
	say(t, s.chat(t, berth.ChatOptions{}), "TEXT")
	began := time.Now()
	tb.Check(t, s.stop())
	if took := time.Since(began); len(asked) == 0 || took > 9*time.Second { // One export may take ten.
		t.Errorf("the stop took %s, with %d exports", took, len(asked))
	}
}

func TestTheCollectorsOwnReceiver(t *testing.T) {
	t.Parallel()
	collector, grpcURL := realCollector(t)
	t.Run("gRPC, from a server that is killed", func(t *testing.T) {
		s := newBinary(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+grpcURL, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_SERVICE_NAME=agents", "OTEL_RESOURCE_ATTRIBUTES=team=red")
		chat := s.chat(t, berth.ChatOptions{})
		tb.Equal(t, "a sandbox has the variables", strings.Contains(say(t, chat, "SHELL env").Text(), "OTEL_"), false)
		busy(t, chat, "a")
		s.kill()
		s.start(t)
		record := timelineOf(t, via(t, s, chat), 2)
		spanOf(t, record, "queued server")
		tb.Check(t, s.stop())
		trace := collector.trace(t, record.TraceID)
		trace.only(t, "invoke_agent").has(t, object{"error.type": "server_stopped", "service.name": "agents", "team": "red"})
		trace.only(t, "chat").has(t, object{"gen_ai.provider.name": "openai", "gen_ai.usage.input_tokens": "100"})
		trace.only(t, "execute_tool").has(t, object{"error.type": "tool_error"})
	})
	t.Run("HTTP, from berth run, with content", func(t *testing.T) {
		id, header := newParent()
		const command = "yes € | head -n 5000"
		terminal{t, []string{
			"BERTH_DATA_DIR=" + tb.TempDir(t), "TRACEPARENT=" + header,
			"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.url, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true",
		}}.run("", "run", "SHELL "+command).want(t, 0)
		trace := collector.trace(t, id)
		trace.only(t, "invoke_agent").has(t, object{
			"parent": callerSpan, "gen_ai.input.messages": `[{"role":"user","parts":[{"content":"SHELL ` + command + `","type":"text"}]}]`,
		})
		tb.Contains(t, "the answer", trace.only(t, "invoke_agent")["gen_ai.output.messages"], `"content":"Tool said: `, `"finish_reason":"stop"`)
		tool := trace.only(t, "execute_tool")
		tb.Contains(t, "the tool's input", tool["gen_ai.tool.call.arguments"], command)
		tb.Equal(t, "its output", tool["gen_ai.tool.call.result"], strings.Repeat("€\n", 2048)+"…")
	})
}
