package model

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	probeTimeout = 2 * time.Minute // A local server may have to load the model.
	// smallContext is the size below which a CLI's own instructions and tools leave little room.
	smallContext = 32_000
)

// A probe is the smallest call of a protocol, as a CLI would make it.
type probe struct {
	model    string // the CLI's default
	endpoint string
	query    string
	body     string // with MODEL for the model's name, as in endpoint
}

var probes = map[*protocol]probe{
	responses: {
		model: "gpt-6.3-astra", endpoint: "/responses",
		body: `{"model":MODEL,"input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"Say OK."}]}],"max_output_tokens":16,"store":false,"stream":true}`,
	},
	completions: {
		model: "gpt-5.5", endpoint: "/chat/completions",
		body: `{"model":MODEL,"messages":[{"role":"user","content":"Say OK."}],"max_tokens":16,"stream":true}`,
	},
	messages: {
		model: "claude-opus-5-6", endpoint: "/v1/messages",
		body: `{"model":MODEL,"messages":[{"role":"user","content":"Say OK."}],"max_tokens":16,"stream":true}`,
	},
	generateContent: {
		model: "gemini-3.5-flash", endpoint: "/v1beta/models/MODEL:streamGenerateContent", query: "alt=sse",
		body: `{"contents":[{"role":"user","parts":[{"text":"Say OK."}]}],"generationConfig":{"maxOutputTokens":16}}`,
	},
}

func probeRequest(protocol *protocol, model string) *request {
	pr := probes[protocol]
	model = cmp.Or(model, pr.model)
	name, _ := json.Marshal(model)
	return &request{
		protocol: protocol, endpoint: strings.Replace(pr.endpoint, "MODEL", url.PathEscape(model), 1), query: pr.query, asked: model,
		header:  http.Header{"Content-Type": {"application/json"}},
		content: []byte(strings.Replace(pr.body, "MODEL", string(name), 1)),
	}
}

// Probe makes one tiny call to a provider, with the operator's key and with no retry or fallback, and says what it found.
// If an OpenAI provider refuses that, a second call tries Chat Completions. The error says how to mend the provider's settings. model may be empty. Both are for the operator's eyes only.
func (c *Client) Probe(ctx context.Context, p *Provider, model string) (found string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if mapped := p.MappedModels(); model == "" && p.Model == "" && len(mapped) > 0 && p.Models[anyModel] == "" {
		model = mapped[0]
	}
	model, began, note := c.Target(ctx, p, model).Model, time.Now(), ""
	call, refused := c.probe(ctx, p, p.API.protocols[0], model)
	if refused != nil && p.API == OpenAI && refused.mayLackRoute() {
		if other, otherRefused := c.probe(ctx, p, completions, model); otherRefused == nil {
			note = fmt.Sprintf("\nBut only in Chat Completions, so Codex cannot use it. To the Responses API it %s.", refused.what)
			call, refused = other, nil
		} else if call.lacksRoute(refused) && !other.lacksRoute(otherRefused) {
			call, refused = other, otherRefused
		}
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("%s gave no whole answer in %s. Check the URL, and any firewall on the way", call.address(), probeTimeout)
	case refused != nil:
		return "", fmt.Errorf("%w\n%s", refused.err(p), call.remedy(refused))
	}
	return fmt.Sprintf("%s answered at %s in %s%s%s", call.tally.Sent, call.address(), time.Since(began).Round(time.Millisecond), call.describeSize(ctx), note), nil
}

func (c *Client) probe(ctx context.Context, p *Provider, protocol *protocol, model string) (*call, *refusal) {
	q := probeRequest(protocol, model)
	if p.API == Anthropic {
		q.header.Set("Anthropic-Version", "2023-06-01")
	}
	call := c.NewProxy(Grant{API: p.API, Provider: p.Name, Progress: func() {}}, nil, nil).newCall(q, c.upstreams[p.Name])
	for {
		resp, refused := call.send(ctx)
		if refused == nil {
			refused = call.readProbe(resp)
		}
		if refused == nil || !call.amendFor(refused) {
			return call, refused
		}
	}
}

// mayLackRoute reports whether a server that is up may have refused a call for its protocol. Servers say so in many ways.
func (r *refusal) mayLackRoute() bool {
	return r.status != 0 && r.code == CodeRefused || r.status == http.StatusNotImplemented
}

// lacksRoute reports whether a refusal is surely for the call's path.
func (c *call) lacksRoute(r *refusal) bool {
	return !c.blamesModel(r) && (r.misdirected() || r.status == http.StatusOK || r.status == http.StatusNotImplemented)
}

// readProbe reads a reply to its end. A probe allows so few tokens that a reply which is cut short is as good as a whole one.
func (c *call) readProbe(resp *http.Response) *refusal {
	defer resp.Body.Close()
	ends, events := c.newEndReader(), bufio.NewScanner(io.LimitReader(resp.Body, maxEvent))
	events.Buffer(nil, maxEvent)
	events.Split(splitEvents)
	kind := resp.Header.Get("Content-Type")
	for strings.HasPrefix(kind, "text/event-stream") && events.Scan() {
		if end, ok := ends.read(events.Bytes()); ok && end.failed {
			return end.refused
		} else if ok && (end.last || end.beforeUsage) {
			return nil
		}
	}
	return &refusal{code: CodeRefused, status: resp.StatusCode, what: "answered 200", message: fmt.Sprintf("its reply (%.80s) is not a whole stream of %s", kind, c.title)}
}

// address returns where the call goes, without a password or query. A cloud's transport has addresses of its own.
func (c *call) address() string {
	u, _ := url.Parse(c.to.URL)
	return u.Scheme + "://" + u.Host + u.Path
}

// setting returns where the operator sets one of the provider's keys, which for a default provider may be a variable.
func (c *call) setting(key, variable string) string {
	if key = fmt.Sprintf("providers.%s.%s", c.to.Name, key); c.to.IsDefault() && variable != "" {
		return variable + " or " + key
	}
	return key
}

// unknownModel matches the words for a model that a provider does not have, where those do not name it.
var unknownModel = regexp.MustCompile(`(?i)model_?not_?found|DeploymentNotFound|(unknown|invalid|unsupported|no such) model|model (identifier|id|name)\b|model (is )?not (found|supported)`)

// blamesModel reports whether a refusal is about the model. One for a wrong path may quote that, and Google's paths have the model.
func (c *call) blamesModel(r *refusal) bool {
	named := regexp.MustCompile(`(?i)model[^\n]{0,40}\b` + regexp.QuoteMeta(c.tally.Sent) + `([^\w:%-]|$)`)
	return r.status != http.StatusUnauthorized && r.status != http.StatusOK && (unknownModel.MatchString(r.body) || named.MatchString(r.message))
}

// remedy says what is most likely wrong with a provider's settings.
func (c *call) remedy(r *refusal) string {
	p, urlSetting := c.to, c.setting("url", c.API.urlVar)
	switch {
	case r.code == codeQuota:
		return "The key works, but its account has no credit or quota left."
	case r.code == codeRateLimited:
		return "The key works, but is at its rate limit. Try again later."
	case c.blamesModel(r):
		return fmt.Sprintf("The model %q is unknown there, or closed to this key. Name one that it has in %s, or map the name in %s.", c.tally.Sent, c.setting("model", ""), c.setting("models", ""))
	case r.code == CodeAuth && p.Transport != nil && c.key == "":
		return "Check the cloud's credentials on this machine, and that they may call this model."
	case r.code == CodeAuth && c.key == "":
		return fmt.Sprintf("It needs a key. Put one in a variable, and name that in %s.", c.setting("key_env", ""))
	case r.code == CodeAuth:
		return fmt.Sprintf("Check the key in %s. It was sent in the header %s; if the provider wants another, set %s.",
			strings.Join(p.KeyVars, " or "), cmp.Or(p.KeyHeader, c.API.keyHeader), c.setting("key_header", ""))
	case r.body == "" && r.status == 0:
		return fmt.Sprintf("Nothing answers at the URL %s. Check its scheme, host and port in %s, and that the server runs.", c.address(), urlSetting)
	case r.code == CodeUnavailable:
		return "The server at " + c.address() + " is down or overloaded. Try again later."
	case r.misdirected() || r.status == http.StatusOK:
		return fmt.Sprintf("The URL or the API is wrong: %s%s does not speak %s. Check %s and %s.%s",
			c.address(), c.path, c.title, urlSetting, c.setting("api", ""), c.pathHint())
	}
	return fmt.Sprintf("It refused a plain call of %s for the model %q. Check %s and %s.", c.title, c.tally.Sent, c.setting("api", ""), c.setting("model", ""))
}

var fromVersion = regexp.MustCompile(`/v1(beta)?(/.*)?$`)

// pathHint names the usual mistakes in a base URL's path.
func (c *call) pathHint() string {
	version := fromVersion.FindString(c.to.URL)
	switch {
	case c.API != OpenAI && version != "":
		return " Leave " + version + " off the URL."
	case c.API != OpenAI:
		return ""
	case version == "":
		return " Most such URLs end in /v1."
	case version != "/v1":
		return " End the URL at /v1."
	}
	return " It has no /chat/completions either."
}

// describeSize says what the CLI will be told of the context, and whether a local server disagrees.
func (c *call) describeSize(ctx context.Context) string {
	set, reported := c.to.configuredSize(c.asked), int64(0)
	if c.to.mayBeLocal() {
		reported = c.to.ask(ctx, c.tally.Sent).ContextSize
	}
	size := cmp.Or(reported, set)
	if size == 0 {
		return ""
	}
	text := fmt.Sprintf("; its context has %d tokens", size)
	if set > size {
		text += fmt.Sprintf("\nBut context_size is %d, so the CLI would compact too late. Make them agree.", set)
	}
	if size < smallContext {
		text += "\nBut an agent needs 32768 or more: see docs/local-models.md."
	}
	return text
}
