package model

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	sizeLifetime = time.Minute // A local server may be started again with another size.
	sizeTimeout  = time.Second
	maxSizes     = 100
)

// reportedSizes are the context sizes that a local server has given, by model.
type reportedSizes struct {
	mu sync.Mutex
	of map[string]reportedSize
}

type reportedSize struct {
	tokens int64
	at     time.Time
}

// ContextSize returns how many tokens a provider takes for the model that a CLI asks for, or zero if that is unknown.
// If the operator has not said, and the provider may be a local server, it asks that.
func (c *Client) ContextSize(ctx context.Context, p *Provider, asked string) int64 {
	if size := p.configuredSize(asked); size > 0 || !p.mayBeLocal() {
		return size
	}
	u, sent := c.upstreams[p.Name], p.modelFor(asked)
	u.sizes.mu.Lock()
	known := u.sizes.of[sent]
	u.sizes.mu.Unlock()
	if time.Since(known.at) < sizeLifetime {
		return known.tokens
	}
	known = reportedSize{cmp.Or(u.askSize(context.WithoutCancel(ctx), sent), known.tokens), time.Now()}
	u.sizes.mu.Lock()
	defer u.sizes.mu.Unlock()
	if u.sizes.of == nil || len(u.sizes.of) == maxSizes {
		u.sizes.of = make(map[string]reportedSize)
	}
	u.sizes.of[sent] = known
	return known.tokens
}

func (p *Provider) configuredSize(asked string) int64 {
	return cmp.Or(p.ContextSizes[asked], p.ContextSizes[p.modelFor(asked)], p.ContextSize)
}

// mayBeLocal reports whether p may be llama.cpp or Ollama, which need no key and lack Google's API.
func (p *Provider) mayBeLocal() bool {
	return len(p.KeyVars) == 0 && p.Transport == nil && p.API != Google
}

// askSize returns the context size that llama.cpp has for a request, or Ollama for a model that it has loaded; or zero.
func (u *upstream) askSize(ctx context.Context, model string) int64 {
	ctx, cancel := context.WithTimeout(ctx, sizeTimeout)
	defer cancel()
	if size := u.get(ctx, "/props").Get("default_generation_settings.n_ctx").Int(); size > 0 {
		return size
	}
	for _, loaded := range u.get(ctx, "/api/ps").Get("models").Array() {
		if name := loaded.Get("name").Str; name == model || name == model+":latest" {
			return max(loaded.Get("context_length").Int(), 0)
		}
	}
	return 0
}

// get returns the JSON at a path of the server's own, beside the API. It is empty after any failure.
func (u *upstream) get(ctx context.Context, path string) gjson.Result {
	root := Provider{URL: strings.TrimSuffix(u.URL, "/v1"), Query: u.Query}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, root.endpointURL(path, ""), nil)
	if err != nil {
		return gjson.Result{}
	}
	u.authorize(req.Header, "")
	resp, err := u.transport.RoundTrip(req)
	if err != nil {
		return gjson.Result{}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	return gjson.ParseBytes(body)
}
