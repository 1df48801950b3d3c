package model

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	reportLifetime = time.Minute // A local server may be started again with another model or size.
	reportTimeout  = time.Second
	maxReports     = 100
)

// A Target is what a CLI is told of its model as it starts.
type Target struct {
	Model       string // empty for the CLI's choice
	ContextSize int64  // in tokens; zero if it is unknown
}

// Target returns that of a chat at a provider. named is the chat's model, if it names one. What the operator has not said of a local server, it asks that.
func (c *Client) Target(ctx context.Context, p *Provider, named string) Target {
	name := cmp.Or(named, p.Model)
	if !p.mayBeLocal() {
		return Target{name, p.configuredSize(name)}
	}
	// Left to choose, Codex would take the server for OpenAI's newest model, and send requests that no other reads.
	unnamed := name == "" && len(p.MappedModels()) == 0
	if unnamed {
		name = p.Models[anyModel]
	}
	var reported Target
	if name == "" || p.configuredSize(name) == 0 {
		reported = c.upstreams[p.Name].report(ctx, p.modelFor(name))
	}
	if unnamed {
		name = cmp.Or(name, reported.Model)
	}
	return Target{name, cmp.Or(p.configuredSize(name), reported.ContextSize)}
}

// reports are what a local server has said, by the model that it was asked about.
type reports struct {
	mu sync.Mutex
	of map[string]report
}

type report struct {
	Target
	at time.Time
}

// report is [upstream.ask] with a memory. An old answer stands until there is a new one.
func (u *upstream) report(ctx context.Context, model string) Target {
	u.reports.mu.Lock()
	known := u.reports.of[model]
	u.reports.mu.Unlock()
	if time.Since(known.at) < reportLifetime {
		return known.Target
	}
	known = report{cmp.Or(u.ask(context.WithoutCancel(ctx), model), known.Target), time.Now()}
	if known.ContextSize == 0 { // The server may still be starting.
		known.at = known.at.Add(5*time.Second - reportLifetime)
	}
	u.reports.mu.Lock()
	defer u.reports.mu.Unlock()
	if u.reports.of == nil || len(u.reports.of) == maxReports {
		u.reports.of = make(map[string]report)
	}
	u.reports.of[model] = known
	return known.Target
}

func (p *Provider) configuredSize(asked string) int64 {
	return cmp.Or(p.ContextSizes[asked], p.ContextSizes[p.modelFor(asked)], p.ContextSize)
}

// mayBeLocal reports whether p may be llama.cpp or Ollama, which need no key and lack Google's API.
func (p *Provider) mayBeLocal() bool {
	return len(p.KeyVars) == 0 && p.Transport == nil && p.API != Google
}

// ask returns llama.cpp's model and its context for one request; or Ollama's context for a model that it has loaded; or nothing.
func (u *upstream) ask(ctx context.Context, model string) Target {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	props := u.get(ctx, "/props")
	if size := props.Get("default_generation_settings.n_ctx").Int(); size > 0 {
		return Target{asName(props.Get("model_alias").Str), size}
	}
	for _, loaded := range u.get(ctx, "/api/ps").Get("models").Array() {
		if name := loaded.Get("name").Str; name == model || name == model+":latest" {
			return Target{ContextSize: max(loaded.Get("context_length").Int(), 0)}
		}
	}
	return Target{}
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

// unknownItem matches a server's refusal of an item of the input that it does not know. The first is llama.cpp's.
var unknownItem = regexp.MustCompile(`determine type of 'item'|additional_tools`)

// explain adds the remedy to a refusal of the form that Codex's requests have for OpenAI's newest models.
func (c *call) explain(r *refusal) {
	if r.code == CodeRefused && unknownItem.MatchString(r.body) && gjson.GetBytes(c.body, "input.0.type").Str == "additional_tools" {
		r.message = fmt.Sprintf("%s. For the model %q, Codex sends a form of request that this provider does not take. Give the chat another model",
			strings.TrimSuffix(r.message, "."), c.asked)
	}
}
