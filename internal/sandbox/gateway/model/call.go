package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/base/fault"
)

const (
	maxCalls   = 8 // concurrent calls of one sandbox
	maxRequest = 64 << 20
	// maxMemory is how much memory a sandbox's calls may hold together. Each keeps its request, for a retry.
	maxMemory = maxRequest + 16<<20
)

// Only these headers are forwarded: a sandbox must neither choose the billed account nor learn it from a reply. A name that ends in "-" is a prefix.
var (
	requestHeaders = []string{
		"Accept", "Content-Type", "User-Agent",
		"Anthropic-Version", "Anthropic-Beta", "X-App", "X-Claude-", "X-Stainless-", "X-Goog-Api-Client",
		"Openai-Beta", "Originator", "Session-Id", "Thread-Id", "X-Client-Request-Id", "X-Codex-", "X-Openai-",
	}
	replyHeaders = []string{"Content-Type", "Request-Id", "X-Request-Id", "Openai-Model", "X-Codex-Turn-State", "X-Reasoning-Included"}
	queryPairs   = map[string]string{"alt": "sse", "beta": "true"} // Other forms of reply could not be metered.
)

// A request is what a sandbox asks of a model.
type request struct {
	*protocol
	endpoint, query string
	header          http.Header
	content         []byte
	asked           string // the model that it names
	free            bool   // It only counts tokens.
	auxiliary       bool   // It is a helper call, whose failure the CLI tolerates.
	bareReasoning   bool   // see [ownReasoning]
	hasTools        bool   // It is one of Chat Completions that offers tools.
	hidesUsage      bool   // The gateway has asked for the usage, and the CLI does not expect it.
}

// A call is a request on its way to one provider.
type call struct {
	*Proxy
	*request
	to      *upstream
	last    bool // No other provider is left to take it.
	key     string
	path    string       // the endpoint, with the provider's name for the model
	body    []byte       // the content, likewise
	amended []*amendment // after the provider's refusals
	tally   tally
}

// ServeHTTP serves one call.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	endpoint, ok := strings.CutPrefix(r.URL.Path, p.API.Path)
	protocol := p.API.protocolAt(endpoint)
	if !ok || r.Method != http.MethodPost || protocol == nil {
		Refuse(w, http.StatusNotFound, "berth: the gateway does not pass this route")
		return
	}
	if !slices.Contains([]string{"", "identity"}, r.Header.Get("Content-Encoding")) { // The body must be read here.
		Refuse(w, http.StatusUnsupportedMediaType, "berth: the gateway does not pass compressed requests")
		return
	}

	ctx := r.Context()
	size := r.ContentLength
	if size < 0 || size > maxRequest {
		size = maxRequest
	}
	share := max(size, maxMemory/maxCalls)
	if p.memory.Acquire(ctx, share) != nil {
		panic(http.ErrAbortHandler)
	}
	defer p.memory.Release(share)

	body, err := readSized(http.MaxBytesReader(w, r.Body, maxRequest), size)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		p.setFailure(Overflow(fmt.Sprintf("The request to the model is over berth's limit of %d MiB.", maxRequest>>20)))
	}
	if err != nil {
		Refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("berth: the request was cut short, or is over the limit of %d MiB", maxRequest>>20))
		return
	}
	q := newRequest(r, protocol, endpoint, body)
	if err := p.check(q); err != nil {
		Refuse(w, p.API.finalStatus, "berth: "+err.Error())
		return
	}
	if protocol == completions {
		if q.askForUsage(); q.hasTools {
			p.offersTools.Store(true)
		}
	}
	p.forward(ctx, w, q)
}

// readSized is [io.ReadAll] for at most size bytes, without the copies of a buffer that grows.
func readSized(r io.Reader, size int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := body.ReadFrom(r)
	return body.Bytes(), err
}

// googleModels begins the endpoints that have the model's name in their path.
const googleModels = "/v1beta/models/"

func newRequest(r *http.Request, protocol *protocol, endpoint string, body []byte) *request {
	q := &request{
		protocol: protocol, endpoint: endpoint, query: allowedQuery(r.URL.Query()), header: make(http.Header), content: body,
		free: strings.HasSuffix(endpoint, ":countTokens") || strings.HasSuffix(endpoint, "/count_tokens"),
	}
	// Gemini CLI asks for JSON to choose a model or spot a loop. Its other unstreamed calls, to compact above all, must succeed.
	q.auxiliary = q.free || strings.HasSuffix(endpoint, ":generateContent") && bytes.Contains(body, []byte(`"responseJsonSchema"`))
	q.hasTools = protocol == completions && bytes.Contains(body, []byte(`"tools"`))
	if name, inPath := strings.CutPrefix(endpoint, googleModels); inPath {
		q.asked, _, _ = strings.Cut(name, ":")
	}
	copyHeaders(q.header, r.Header, requestHeaders)
	return q
}

func (q *request) wantsStream() bool {
	return strings.Contains(q.query, "alt=sse") || gjson.GetBytes(q.content, "stream").Bool()
}

// check refuses a request that contains anything outside the API's allowlist, and reports that to the turn.
func (p *Proxy) check(q *request) error {
	found := q.allowed.check(q.content, scope{search: p.maySearch(), model: &q.asked, bareReasoning: &q.bareReasoning})
	if found == nil && q.bareReasoning && slices.ContainsFunc(p.route, (*upstream).official) {
		found = q.checkDroppable()
	}
	if found == nil {
		return nil
	}
	if p.denied(found.Error()); !q.auxiliary {
		p.setFailure(&Error{Rejected: true, fault: fault.Failed.New(CodeRefused, "%s", found)})
	}
	return found
}

// newCall addresses a request to a provider.
func (p *Proxy) newCall(q *request, to *upstream) *call {
	c := &call{Proxy: p, request: q, to: to, key: p.keyFor(to.Provider), path: q.endpoint, body: q.content}
	c.tally.Record = Record{API: p.API, Provider: to.Name, Asked: q.asked, Sent: to.modelFor(q.asked)}
	c.tally.Model = p.client.rates.lastModel(c.tally.Record)
	if c.tally.Sent != q.asked {
		c.rename(c.tally.Sent)
	}
	if q.bareReasoning && to.official() {
		c.amend(withoutOpenAIReasoning)
	}
	for _, a := range q.amendments {
		if _, needed := p.needs.Load(need{to, a}); needed {
			c.amend(a)
		}
	}
	return c
}

// rename has the call ask for another model.
func (c *call) rename(model string) {
	if strings.HasPrefix(c.path, googleModels) {
		c.path = googleModels + url.PathEscape(model) + c.path[strings.LastIndex(c.path, ":"):]
	} else if was := gjson.GetBytes(c.body, "model"); was.Exists() {
		name, _ := json.Marshal(model) // Strings always encode.
		c.body = slices.Concat(c.body[:was.Index], name, c.body[was.Index+len(was.Raw):])
	}
}

// run makes the call with all its tries, and records it. It returns nil once it has answered w.
func (c *call) run(ctx context.Context, w http.ResponseWriter) *refusal {
	c.startRecord()
	defer c.finishRecord()
	refused := c.retry(ctx, func() *refusal {
		refused := c.try(ctx, w)
		for n := 0; refused != nil && n < len(c.amendments) && c.amendFor(refused); n++ {
			refused = c.try(ctx, w)
		}
		return refused
	})
	if refused == nil {
		return nil
	}
	if ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	c.explain(refused)
	c.excuse(refused)
	c.conclude(refused)
	return refused
}

// try makes one attempt. It returns nil once it has answered w.
func (c *call) try(ctx context.Context, w http.ResponseWriter) *refusal {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	late := c.limitWait(cancel)
	resp, refused := c.send(ctx)
	if refused == nil {
		defer resp.Body.Close()
	}
	if refused = cmp.Or(late(), refused); refused != nil {
		return refused
	}
	return c.relay(ctx, w, resp)
}

// send returns the provider's reply, if that has the status 200.
func (c *call) send(ctx context.Context) (*http.Response, *refusal) {
	c.tally.startTry()
	resp, err := c.post(ctx, c.to.endpointURL(c.path, c.query), c.body)
	if err != nil {
		if ctx.Err() != nil { // The provider may still have started, and billed, the call.
			c.tally.reply = new(meter)
		}
		return nil, unreachable(err, c.redact)
	}
	c.Progress()
	c.tally.noteAnswer(resp)
	c.to.reached.Store(true)
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, readRefusal(resp, c.redact)
	}
	c.keepAmendments()
	return resp, nil
}

// post sends a body to the call's provider, with the call's headers and key.
func (c *call) post(ctx context.Context, address string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	req.Header = c.header.Clone()
	c.to.authorize(req.Header, c.key)
	return c.to.transport.RoundTrip(req)
}

// conclude says why the call has failed, or with nil that it has not. That sets [Proxy.Failure], unless the call is auxiliary.
func (c *call) conclude(refused *refusal) {
	switch c.tally.refused = refused; {
	case c.auxiliary, c.isAside() && (refused == nil || refused.finish != ""):
	case refused == nil:
		c.setFailure(nil)
	default:
		c.setFailure(refused.err(c.to.Provider))
	}
}

// isAside reports whether a call is beside the agent's work, as one for a title is: it offers no tools, and the CLI's other calls do.
// How its reply ends says nothing about the turn.
func (c *call) isAside() bool {
	return c.protocol == completions && !c.hasTools && c.offersTools.Load()
}

func copyHeaders(dst, src http.Header, allowed []string) {
	for name, values := range src {
		if slices.ContainsFunc(allowed, func(a string) bool {
			return name == a || strings.HasSuffix(a, "-") && strings.HasPrefix(name, a)
		}) {
			dst[name] = values
		}
	}
}

func allowedQuery(query url.Values) string {
	for key := range query {
		if want, ok := queryPairs[key]; !ok || !slices.Equal(query[key], []string{want}) {
			delete(query, key)
		}
	}
	return query.Encode()
}
