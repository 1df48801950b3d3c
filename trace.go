package berth

import (
	"context"
	"net/http"
	"regexp"
)

type traceParentKey struct{}

// WithTraceParent returns a context whose requests carry a W3C traceparent header, so that the trace of a turn that they
// start is part of yours. A value that is not valid is ignored. An instrumented [Client.HTTPClient] needs none of this.
func WithTraceParent(ctx context.Context, traceparent string) context.Context {
	return context.WithValue(ctx, traceParentKey{}, traceparent)
}

var traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

func setTraceParent(req *http.Request) {
	if value, _ := req.Context().Value(traceParentKey{}).(string); traceParent.MatchString(value) {
		req.Header.Set("Traceparent", value)
	}
}
