package tracing

import (
	"cmp"
	"net/url"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
)

// vendors are the conventions' names for the clouds and the APIs.
var vendors = map[string]string{
	"azure": "azure.ai.openai", "bedrock": "aws.bedrock", "vertex": "gcp.vertex_ai",
	"openai": "openai", "anthropic": "anthropic", "google": "gcp.gemini",
}

// provider describes one of the server's providers, which may have been removed since the call. One that is in no cloud
// goes by the API that it speaks, whoever runs it.
func (t Turn) provider(name string) []attribute.KeyValue {
	vendor := t.API
	if p := t.Providers[name]; p != nil {
		vendor = cmp.Or(p.Cloud, vendor)
	}
	return []attribute.KeyValue{attribute.String("gen_ai.provider.name", vendors[vendor]), attribute.String("berth.provider", name)}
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
