// Package otlp sets up the export of traces from the standard OTEL_* variables. It installs nothing globally.
package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/berth/berth/internal/agent/tracing"
)

const (
	flushTime = 2 * time.Second // how long a shutdown waits for the collector
	queueSize = 8192            // A turn's spans come all at once, so the SDK's 2,048 are too few.
	batchSize = 128             // With content, more could exceed the 4 MiB that a gRPC receiver takes.
)

// Open returns a tracer, or nil if the variables ask for none. getenv gives those that say whether, where and what to
// export; the SDK reads the rest from the process's environment. flush sends what is left, and stops.
//
// As OpenTelemetry specifies, a bad value is only a warning: the variables may be meant for another program.
func Open(ctx context.Context, getenv func(string) string, version string) (_ *tracing.Tracer, flush func()) {
	collector, err := newExporter(ctx, getenv)
	if err != nil {
		slog.Warn("no traces will be exported", "error", err)
	}
	if err != nil || collector == nil {
		return nil, func() {}
	}
	self, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithHost(),
		resource.WithAttributes(attribute.String("service.name", "berth"), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil {
		slog.Warn("traces will lack some attributes of their resource", "error", err)
	}
	var batching []sdk.BatchSpanProcessorOption
	if getenv("OTEL_BSP_MAX_QUEUE_SIZE")+getenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE") == "" {
		batching = append(batching, sdk.WithMaxQueueSize(queueSize), sdk.WithMaxExportBatchSize(batchSize))
	}
	life, giveUp := context.WithCancel(context.Background())
	provider := sdk.NewTracerProvider(sdk.WithResource(self), sdk.WithBatcher(&exporter{collector, life, rate.Sometimes{Interval: time.Minute}}, batching...))
	content := slices.Contains([]string{"true", "span_only", "span_and_event"}, strings.ToLower(getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")))
	return tracing.New(provider, content), func() {
		defer giveUp()
		defer time.AfterFunc(flushTime, giveUp).Stop()
		_ = provider.Shutdown(context.Background()) // The exporter has logged any loss.
	}
}

// newExporter returns nil if tracing is off.
func newExporter(ctx context.Context, getenv func(string) string) (sdk.SpanExporter, error) {
	own, shared := getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), getenv("OTEL_EXPORTER_OTLP_ENDPOINT")
	endpoint := cmp.Or(own, shared)
	switch exporters := strings.ToLower(strings.ReplaceAll(getenv("OTEL_TRACES_EXPORTER"), " ", "")); {
	case strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true"), exporters == "none", exporters == "" && endpoint == "":
		return nil, nil
	case exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp"):
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, and berth has only otlp", exporters)
	}
	address, err := url.Parse(endpoint)
	isURL := err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")

	switch protocol := strings.ToLower(cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))); protocol {
	case "grpc":
		switch {
		case endpoint == "":
			return otlptracegrpc.New(ctx)
		case isURL:
			return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(endpoint))
		}
		return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpoint(endpoint))
	case "", "http/protobuf", "http/json":
		switch {
		case endpoint == "":
			return otlptracehttp.New(ctx)
		case !isURL:
			return nil, errNoURL
		case own == "":
			address = address.JoinPath("v1/traces")
		}
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(address.String()))
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q, and not grpc, http/protobuf or http/json", protocol)
	}
}

var errNoURL = errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL that begins with http:// or https://")

// An exporter logs its failures, which the SDK would give to a global handler, and can be made to give up.
type exporter struct {
	sdk.SpanExporter
	life    context.Context
	warning rate.Sometimes
}

func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.life, cancel)()
	err := e.life.Err()
	if err == nil {
		err = e.SpanExporter.ExportSpans(ctx, spans)
	}
	if err != nil {
		e.warning.Do(func() { slog.Warn("cannot export traces", "error", err) })
	}
	return nil
}
