package tracing

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/timeline"
	"github.com/berth/berth/internal/storage/db"
)

// The names here are written out, since the Go SDK's semconv packages no longer have those for generative AI.

// operation returns a span with what all of the conventions' kinds have.
func (t Turn) operation(name, subject string, attributes ...attribute.KeyValue) span {
	return span{
		name:       strings.TrimSpace(name + " " + subject),
		attributes: append(attributes, attribute.String("gen_ai.operation.name", name), attribute.String("gen_ai.conversation.id", t.Chat)),
	}
}

func (t Turn) span() span {
	var spent db.Spend
	var provider string // the first that was called
	for _, call := range t.Calls {
		spent.Add(call.Spend)
		provider = cmp.Or(provider, call.Provider)
	}
	agent := cmp.Or(t.Agent, t.CLI)
	s := t.operation("invoke_agent", agent,
		attribute.String("gen_ai.agent.name", agent),
		attribute.String("gen_ai.request.model", t.Model),
		attribute.String("user.id", t.User),
		attribute.String("berth.tenant", t.Tenant),
		attribute.String("berth.cli", t.CLI),
		attribute.Int("berth.turn", t.Number),
		attribute.String("berth.status", string(t.Finished.Status)),
	)
	s.start, s.end, s.attributes = t.Timeline.Start, t.Timeline.End, slices.Concat(s.attributes, t.provider(provider), usage(spent))
	if t.Content != nil {
		s.attributes = append(s.attributes, t.Content.messages(t.Finished)...)
	}
	if failure := t.Finished.Error; failure != nil {
		if s.errorType = failure.Code; t.Content != nil { // The message can quote the conversation.
			s.errorText = clip(failure.Message)
		}
	}
	return s
}

func (t Turn) callSpan(call db.ModelCall) span {
	s := t.operation("chat", call.Requested,
		attribute.String("gen_ai.request.model", call.Requested),
		attribute.String("berth.provider.request_id", call.RequestID),
		attribute.String("berth.status", call.Status),
		attribute.Int("berth.tries", call.Tries),
	)
	// Like the other spans, it is in whole milliseconds, or it could end after its turn.
	s.start, s.end = call.Began.Truncate(time.Millisecond), call.Began.Add(call.Took).Truncate(time.Millisecond)
	s.kind, s.errorType = trace.SpanKindClient, call.Code
	s.attributes = slices.Concat(s.attributes, t.provider(call.Provider), t.address(call.Provider), usage(call.Spend))
	if call.HTTPStatus != 0 {
		s.attributes = append(s.attributes, attribute.Int("http.response.status_code", call.HTTPStatus))
	}
	if call.FirstByte > 0 {
		s.attributes = append(s.attributes,
			attribute.String("gen_ai.response.model", call.Model), attribute.Float64("gen_ai.response.time_to_first_chunk", call.FirstByte.Seconds()))
	}
	return s
}

func usage(spent db.Spend) []attribute.KeyValue {
	list := []attribute.KeyValue{
		attribute.Int64("gen_ai.usage.input_tokens", spent.Input),
		attribute.Int64("gen_ai.usage.output_tokens", spent.Output),
		attribute.Int64("gen_ai.usage.reasoning.output_tokens", spent.Reasoning),
		attribute.Int64("gen_ai.usage.cache_read.input_tokens", spent.CacheRead),
		attribute.Int64("gen_ai.usage.cache_write.input_tokens", spent.CacheWrite),
		attribute.Int64("gen_ai.usage.cache_creation.input_tokens", spent.CacheWrite), // its name in version 1.41
	}
	if spent.EstimatedCalls > 0 {
		list = append(list, attribute.Bool("berth.usage.estimated", true))
	}
	if cost := account.UsageOf(spent).CostUSD; cost != nil {
		list = append(list, attribute.Float64("berth.usage.cost_usd", *cost))
	}
	return list
}

func (t Turn) toolSpan(tool timeline.Span) span {
	s := t.operation("execute_tool", tool.Name,
		attribute.String("gen_ai.tool.name", tool.Name),
		attribute.String("gen_ai.tool.call.id", tool.ID),
		attribute.String("gen_ai.tool.type", "function"),
		attribute.String("berth.tool.kind", string(tool.ToolKind)),
	)
	if s.start, s.end = tool.Start, tool.End; tool.Failed {
		s.errorType = "tool_error"
	}
	if t.Content != nil {
		s.attributes = append(s.attributes, t.Content.tools[tool.ID]...)
	}
	return s
}

// phaseSpan returns a span for which the conventions have no kind.
func phaseSpan(p timeline.Span) span {
	return span{
		name: strings.TrimSpace(string(p.Kind) + " " + p.Name), start: p.Start, end: p.End,
		attributes: []attribute.KeyValue{attribute.String("berth.span.kind", string(p.Kind)), attribute.String("berth.call.id", p.ID)},
	}
}

// finishReason returns the conventions' word for how a turn's answer ended.
func finishReason(finished event.TurnFinished) string {
	if finished.Status == event.Completed {
		return "stop"
	}
	return cmp.Or(string(finished.FinishReason), "error")
}
