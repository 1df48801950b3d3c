package tracing

import (
	"net/url"
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// provider describes one of the server's providers, which may have been removed since the call. The conventions name
// it by the API that it speaks, whoever runs it.
func (t Turn) provider(name string) []attribute.KeyValue {
	vendor := t.API
	if vendor == model.Google.ID {
		vendor = "gcp.gemini"
	}
	return []attribute.KeyValue{attribute.String("gen_ai.provider.name", vendor), attribute.String("berth.provider", name)}
}

// address returns a provider's host and port, and nothing else of its URL.
func (t Turn) address(name string) []attribute.KeyValue {
	p := t.Providers[name]
	if p == nil {
		return nil
	}
	u, err := url.Parse(p.URL)
	if err != nil {
		return nil
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		port = map[string]int{"http": 80, "https": 443}[u.Scheme]
	}
	return []attribute.KeyValue{attribute.String("server.address", u.Hostname()), attribute.Int("server.port", port)}
}
