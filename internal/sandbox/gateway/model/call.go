package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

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

// A call is one request from a sandbox to its provider.
type call struct {
	*Proxy
	key       string
	url       string
	header    http.Header
	body      []byte
	free      bool // The call only counts tokens.
	auxiliary bool // a helper call, whose failure the CLI tolerates
	tally     tally
}

// ServeHTTP serves one call.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	endpoint, ok := strings.CutPrefix(r.URL.Path, p.API.Path)
	if !ok || r.Method != http.MethodPost || !p.API.endpoints.MatchString(endpoint) {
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
	c := p.newCall(r, endpoint, body)
	if err := c.check(); err != nil {
		Refuse(w, p.API.finalStatus, "berth: "+err.Error())
		return
	}
	if p.Admit != nil && !c.free {
		if err := p.Admit(c.tally.Record); err != nil {
			if !c.auxiliary {
				p.setFailure(err)
			}
			Refuse(w, p.API.finalStatus, "berth: this chat may not call the model ("+cmp.Or(fault.Code(err), "internal")+")")
			return
		}
	}
	switch mayGoOn, cut := p.afterCut(); {
	case c.auxiliary || cut == nil:
	case mayGoOn:
		p.Notice(cut.Error() + " The agent goes on.")
	default:
		Refuse(w, p.API.finalStatus, "berth: the model's replies keep ending early")
		return
	}
	c.startRecord()
	defer c.finishRecord()
	refused := c.retry(ctx, func() *refusal { return c.try(ctx, w) })
	if refused == nil {
		return
	}
	if ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	c.conclude(refused)
	c.finishRecord()
	refused.writeTo(w, p.API)
}

// readSized is [io.ReadAll] for at most size bytes, without the copies of a buffer that grows.
func readSized(r io.Reader, size int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := body.ReadFrom(r)
	return body.Bytes(), err
}

// newCall builds the upstream call for a sandbox's request.
func (p *Proxy) newCall(r *http.Request, endpoint string, body []byte) *call {
	upstream := p.client.upstreams[p.API]
	c := &call{
		Proxy: p, key: cmp.Or(p.OwnKey, upstream.Key, p.Key),
		url: upstream.URL + endpoint + allowedQuery(r.URL.Query()), header: make(http.Header), body: body,
		free: strings.HasSuffix(endpoint, ":countTokens") || strings.HasSuffix(endpoint, "/count_tokens"),
	}
	// Gemini CLI asks for JSON to choose a model or spot a loop. Its other unstreamed calls, to compact above all, must succeed.
	c.auxiliary = c.free || strings.HasSuffix(endpoint, ":generateContent") && bytes.Contains(body, []byte(`"responseJsonSchema"`))
	if name, inPath := strings.CutPrefix(endpoint, "/v1beta/models/"); inPath {
		c.tally.Asked, _, _ = strings.Cut(name, ":")
	}
	copyHeaders(c.header, r.Header, requestHeaders)
	c.header.Set(p.API.keyHeader, p.API.keyPrefix+c.key)
	return c
}

// check refuses a request that contains anything outside the provider's allowlist, and reports that to the turn.
func (c *call) check() error {
	found := c.API.request.check(c.body, scope{search: c.maySearch(), official: c.official(), model: &c.tally.Asked})
	if found == nil {
		c.tally.API, c.tally.Provider, c.tally.Sent = c.API, c.API.ID, c.tally.Asked
		return nil
	}
	if c.denied(found.Error()); !c.auxiliary {
		c.setFailure(&Error{Rejected: true, fault: fault.Failed.New(CodeRefused, "%s", found)})
	}
	return found
}

// official reports whether the call goes to the API's maker, and not to another server with that API.
func (c *call) official() bool { return c.client.upstreams[c.API].URL == c.API.defaultURL }

// try makes one attempt. It returns nil once it has answered w.
func (c *call) try(ctx context.Context, w http.ResponseWriter) *refusal {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(c.body))
	if err != nil {
		return unreachable(errors.New("its URL is not valid"), "")
	}
	req.Header = c.header
	c.tally.startTry()
	resp, err := c.client.transport.RoundTrip(req)
	if err != nil {
		if ctx.Err() != nil { // The provider may still have started, and billed, the call.
			c.tally.reply = new(meter)
		}
		return unreachable(err, c.key)
	}
	defer resp.Body.Close()
	c.Progress()
	c.tally.noteAnswer(resp)
	c.client.reached[c.API].Store(true)
	if resp.StatusCode != http.StatusOK {
		return readRefusal(resp, c.key)
	}
	return c.relay(ctx, w, resp)
}

// conclude says why the call has failed, or with nil that it has not. That sets [Proxy.Failure], unless the call is auxiliary.
func (c *call) conclude(refused *refusal) {
	switch c.tally.refused = refused; {
	case c.auxiliary:
	case refused == nil:
		c.setFailure(nil)
	default:
		c.setFailure(refused.err(c.API))
	}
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
	if len(query) == 0 {
		return ""
	}
	return "?" + query.Encode()
}
