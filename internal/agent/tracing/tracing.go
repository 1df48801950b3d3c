// Package tracing describes turns in OpenTelemetry's conventions for generative AI.
//
// A turn's spans are all made when it has ended, from what is stored. So they cost a model call nothing, and a
// turn that several servers have worked on still has one whole trace.
package tracing

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/timeline"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
)

// maxCalls is how many of a turn's model calls get a span. docs/limits.md states it.
const maxCalls = 5000

// A Tracer exports the traces of turns. It is safe for concurrent use. A nil one samples none.
type Tracer struct {
	tracer  trace.Tracer
	content bool
}

// New returns a tracer. content lets its spans hold what was said.
func New(provider trace.TracerProvider, content bool) *Tracer {
	return &Tracer{provider.Tracer("github.com/berth/berth"), content}
}

// Sample returns the trace of a new turn, or zero if it is not to be exported.
func (t *Tracer) Sample(parent Parent) Trace {
	if t == nil {
		return Trace{}
	}
	_, probe := t.tracer.Start(parent.into(context.Background()), "") // It is never ended, and so never exported.
	if !probe.SpanContext().IsSampled() {
		return Trace{}
	}
	return Trace{probe.SpanContext().TraceID().String(), parent}
}

// WantsContent reports whether [Turn.Content] is to be read.
func (t *Tracer) WantsContent() bool { return t.content }

// A Turn is one that has ended.
type Turn struct {
	Trace
	db.Spender
	Tenant, CLI string
	Number      int
	Model       string // the chat's, if it names one
	API         string // the id of its CLI's
	Providers   model.Providers

	Finished event.TurnFinished
	Timeline timeline.Timeline
	Calls    []db.ModelCall
	Content  *Content // nil unless the operator has asked
}

// Export queues a turn's spans, and does not wait for the collector. If the queue is full, it loses the later ones.
func (t *Tracer) Export(turn Turn) {
	root := t.emit(turn.context(), turn.span())
	tools := make(map[string]context.Context)
	for _, s := range turn.Timeline.Spans {
		parent, nested := tools[s.ParentID]
		if !nested {
			parent = root
		}
		if s.Kind != timeline.Tool {
			t.emit(parent, phaseSpan(s))
		} else if ctx := t.emit(parent, turn.toolSpan(s)); s.ID != "" {
			tools[s.ID] = ctx
		}
	}
	for _, call := range turn.Calls[:min(len(turn.Calls), maxCalls)] {
		t.emit(root, turn.callSpan(call))
	}
}

// A span is one that is ready to be sent.
type span struct {
	name       string
	kind       trace.SpanKind
	start, end time.Time
	attributes []attribute.KeyValue
	errorType  string // set if it failed
	errorText  string
}

// emit queues a span, and returns the context for its children. It leaves out attributes that are empty.
func (t *Tracer) emit(parent context.Context, s span) context.Context {
	attributes := slices.DeleteFunc(append(s.attributes, attribute.String("error.type", s.errorType)), func(a attribute.KeyValue) bool {
		return a.Value.Type() == attribute.STRING && a.Value.AsString() == ""
	})
	ctx, made := t.tracer.Start(parent, s.name, trace.WithSpanKind(s.kind), trace.WithTimestamp(s.start), trace.WithAttributes(attributes...))
	if s.errorType != "" {
		made.SetStatus(codes.Error, s.errorText)
	}
	made.End(trace.WithTimestamp(s.end))
	return ctx
}
