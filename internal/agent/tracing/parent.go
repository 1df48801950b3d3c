package tracing

import (
	"context"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// maxHeader is the most bytes of a tracestate that W3C Trace Context asks to be passed on.
const maxHeader = 512

// A Parent is a client's span, as the headers of W3C Trace Context name it. It is stored as JSON.
type Parent struct {
	Header string `json:"traceparent,omitempty"`
	State  string `json:"tracestate,omitempty"`
}

// Extract returns a context that has the span which a request's headers name. It ignores those that are not valid.
func Extract(ctx context.Context, h http.Header) context.Context {
	p := Parent{h.Get("Traceparent"), strings.Join(h.Values("Tracestate"), ",")}
	if len(p.State) > maxHeader {
		p.State = ""
	}
	return p.into(ctx)
}

// ParentOf returns the span that [Extract] has put in ctx, if any.
func ParentOf(ctx context.Context) Parent {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	return Parent{headers["traceparent"], headers["tracestate"]}
}

func (p Parent) into(ctx context.Context) context.Context {
	if p.Header == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": p.Header, "tracestate": p.State})
}

// A Trace is where a turn's spans will go. It is stored as JSON, since any node may end the turn. The zero value is none.
type Trace struct {
	ID string `json:"id"`
	Parent
}

// context returns the context in which to start the turn's span.
func (t Trace) context() context.Context {
	if t.Header != "" {
		return t.into(context.Background())
	}
	id, _ := trace.TraceIDFromHex(t.ID) // The SDK makes a root with this id, or with a new one if it is zero.
	return trace.ContextWithSpanContext(context.Background(), trace.SpanContext{}.WithTraceID(id))
}
