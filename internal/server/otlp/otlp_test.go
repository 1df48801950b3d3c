package otlp_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/berth/berth/internal/agent/tracing"
	"github.com/berth/berth/internal/server/otlp"
	tb "github.com/berth/berth/internal/testbed"
)

func TestVariables(t *testing.T) {
	paths := make(chan string, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path }))
	defer collector.Close()
	const shared = "OTEL_EXPORTER_OTLP_ENDPOINT=URL"
	for env, want := range map[string]string{
		shared:            "/v1/traces",
		shared + "/otel/": "/otel/v1/traces",
		shared + " OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=URL/own": "/own",
		shared + " OTEL_TRACES_EXPORTER=console,OTLP":          "/v1/traces",
		shared + " OTEL_TRACES_EXPORTER=zipkin":                "off",
		shared + " OTEL_TRACES_EXPORTER=none":                  "off",
		shared + " OTEL_SDK_DISABLED=True":                     "off",
		shared + " OTEL_EXPORTER_OTLP_PROTOCOL=smoke":          "off",
		"OTEL_EXPORTER_OTLP_ENDPOINT=no-url":                   "off",
		"OTEL_SERVICE_NAME=alone":                              "off",
	} {
		got := "off"
		tracer, flush := otlp.Open(t.Context(), tb.Getenv(strings.Fields(strings.ReplaceAll(env, "URL", collector.URL))...), "")
		if tracer != nil {
			got = "nothing sent"
		}
		if tracer != nil && want != "off" { // Nothing may go to a default address.
			tracer.Export(tracing.Turn{})
		}
		if flush(); len(paths) > 0 {
			got = <-paths
		}
		tb.Equal(t, env, got, want)
	}
}
