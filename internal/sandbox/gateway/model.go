package gateway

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
	maxCalls   = 8 // of one sandbox at once
	maxRequest = 64 << 20
	// maxHeld is how much memory a sandbox's calls may hold together. Each keeps its request, for a retry.
	maxHeld = maxRequest + 16<<20
)

// Only these pass. A sandbox must not choose the account that is billed, nor
// learn of it from a reply. A name that ends in "-" is a prefix.
var (
	requestHeaders = []string{
		"Accept", "Content-Type", "User-Agent",
		"Anthropic-Version", "Anthropic-Beta", "X-App", "X-Claude-", "X-Stainless-", "X-Goog-Api-Client",
		"Openai-Beta", "Originator", "Session-Id", "Thread-Id", "X-Client-Request-Id", "X-Codex-", "X-Openai-",
	}
	replyHeaders = []string{"Content-Type", "Request-Id", "X-Request-Id", "Openai-Model", "X-Codex-Turn-State", "X-Reasoning-Included"}
	queryPairs   = map[string]string{"alt": "sse", "beta": "true"} // Other forms of reply could not be metered.
)

// A modelCall is one request from a sandbox to its provider.
type modelCall struct {
	*Permit
	key    string
	url    string
	header http.Header
	body   []byte
	free   bool // It only counts tokens.
	side   bool // a helper call, whose failure a CLI can get over
}

func (l *Link) serveModel(w http.ResponseWriter, r *http.Request) {
	permit := l.enter()
	if permit != nil {
		defer permit.calls.Done()
	}
	if permit == nil || permit.Provider == nil {
		refuse(w, http.StatusForbidden, "berth: the model can be called only while a turn runs")
		return
	}
	permit.serve(w, r, http.HandlerFunc(permit.callModel))
}

func (l *Permit) callModel(w http.ResponseWriter, r *http.Request) {
	endpoint, ok := strings.CutPrefix(r.URL.Path, l.Provider.Path)
	if !ok || r.Method != http.MethodPost || !l.Provider.endpoints.MatchString(endpoint) {
		refuse(w, http.StatusNotFound, "berth: the gateway does not pass this route")
		return
	}
	if !slices.Contains([]string{"", "identity"}, r.Header.Get("Content-Encoding")) { // The body must be read here.
		refuse(w, http.StatusUnsupportedMediaType, "berth: the gateway does not pass compressed requests")
		return
	}

	ctx := r.Context()
	size := r.ContentLength
	if size < 0 || size > maxRequest {
		size = maxRequest
	}
	share := max(size, maxHeld/maxCalls)
	if l.held.Acquire(ctx, share) != nil {
		panic(http.ErrAbortHandler)
	}
	defer l.held.Release(share)

	body, err := readSized(http.MaxBytesReader(w, r.Body, maxRequest), size)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		l.setFailure(Overflow(fmt.Sprintf("The request to the model is over berth's limit of %d MiB.", maxRequest>>20)))
	}
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("berth: the request was cut short, or is over the limit of %d MiB", maxRequest>>20))
		return
	}
	call := l.newCall(r, endpoint, body)
	if err := call.check(); err != nil {
		refuse(w, l.Provider.finalStatus, "berth: "+err.Error())
		return
	}
	if l.Admit != nil && !call.free {
		if err := l.Admit(); err != nil {
			if !call.side {
				l.setFailure(err)
			}
			refuse(w, l.Provider.finalStatus, "berth: this chat may not call the model ("+cmp.Or(fault.Code(err), "internal")+")")
			return
		}
	}
	switch mayGoOn, cut := l.afterCut(); {
	case call.side || cut == nil:
	case mayGoOn:
		l.Notice(cut.Error() + " The agent goes on.")
	default:
		refuse(w, l.Provider.finalStatus, "berth: the model's replies keep ending early")
		return
	}
	refused := call.retry(ctx, func() *refusal { return call.try(ctx, w) })
	if refused == nil {
		return
	}
	if ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	call.record(refused)
	refused.writeTo(w, l.Provider)
}

// readSized is [io.ReadAll] for at most size bytes, without the copies of a buffer that grows.
func readSized(r io.Reader, size int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := body.ReadFrom(r)
	return body.Bytes(), err
}

// newCall returns what the provider is to get of a request.
func (l *Permit) newCall(r *http.Request, endpoint string, body []byte) *modelCall {
	upstream := l.link.gateway.upstreams[l.Provider]
	c := &modelCall{
		Permit: l, key: cmp.Or(l.OwnKey, upstream.Key, l.Key),
		url: upstream.URL + endpoint + allowedQuery(r.URL.Query()), header: make(http.Header), body: body,
		free: strings.HasSuffix(endpoint, ":countTokens") || strings.HasSuffix(endpoint, "/count_tokens"),
	}
	// Gemini CLI asks for JSON to choose a model or spot a loop. Its other unstreamed calls, to compact above all, must succeed.
	c.side = c.free || strings.HasSuffix(endpoint, ":generateContent") && bytes.Contains(body, []byte(`"responseJsonSchema"`))
	copyHeaders(c.header, r.Header, requestHeaders)
	c.header.Set(l.Provider.keyHeader, l.Provider.keyPrefix+c.key)
	return c
}

// check refuses a call that holds more than a reply needs, and tells the turn.
func (c *modelCall) check() error {
	g := c.link.gateway
	found := c.Provider.request.check(c.body, scope{
		search: g.Web(c.link.currentRoute().Policy).Search, official: g.upstreams[c.Provider].URL == c.Provider.defaultURL,
	})
	if found == nil {
		return nil
	}
	if c.tell(denial(found.Error())); !c.side {
		c.setFailure(&ModelError{Rejected: true, fault: fault.Failed.New(CodeRefused, "%s", found)})
	}
	return found
}

// try makes one attempt. It returns nil once it has answered w.
func (c *modelCall) try(ctx context.Context, w http.ResponseWriter) *refusal {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(c.body))
	if err != nil {
		return unreachable(errors.New("its URL is not valid"), "")
	}
	req.Header = c.header
	resp, err := c.link.gateway.transport.RoundTrip(req)
	if err != nil {
		if ctx.Err() != nil { // The provider may have begun all the same.
			c.charge(new(meter))
		}
		return unreachable(err, c.key)
	}
	defer resp.Body.Close()
	c.Progress()
	c.link.gateway.reached[c.Provider].Store(true)
	if resp.StatusCode != http.StatusOK {
		return readRefusal(resp, c.key)
	}
	return c.relay(ctx, w, resp)
}

func (c *modelCall) charge(cost *meter) {
	if c.Spent != nil && !c.free {
		c.Spent(cost.total(len(c.body)))
	}
}

// record makes a refusal, or with nil the lack of one, the permit's [Permit.Failure].
func (c *modelCall) record(refused *refusal) {
	switch {
	case c.side:
	case refused == nil:
		c.setFailure(nil)
	default:
		c.setFailure(refused.err(c.Provider))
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
