package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/pace"
)

const (
	maxCalls     = 8 // of one sandbox at once; each holds its request in memory
	maxRequest   = 64 << 20
	maxRetries   = 4
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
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
	*Lease
	upstream Upstream
	url      string
	header   http.Header
	body     []byte
	free     bool // It only counts tokens.
	side     bool // a helper call, whose failure a CLI can get over
}

func (l *Link) serveModel(w http.ResponseWriter, r *http.Request) {
	lease := l.enter()
	if lease != nil {
		defer lease.calls.Done()
	}
	if lease == nil || lease.Provider == nil {
		refuse(w, http.StatusForbidden, "berth: the model can be called only while a turn runs")
		return
	}
	route, ok := strings.CutPrefix(r.URL.Path, lease.Provider.Path)
	if !ok || r.Method != http.MethodPost || !lease.Provider.routes.MatchString(route) {
		refuse(w, http.StatusNotFound, "berth: the gateway does not pass this route")
		return
	}

	ctx, done := lease.bound(w, r)
	defer done()
	select {
	case lease.slots <- struct{}{}:
		defer func() { <-lease.slots }()
	case <-ctx.Done():
		panic(http.ErrAbortHandler)
	}

	call := modelCall{
		Lease: lease, upstream: l.gateway.upstreams[lease.Provider], header: make(http.Header),
		free: strings.HasSuffix(route, ":countTokens") || strings.HasSuffix(route, "/count_tokens"),
	}
	call.side = call.free || strings.HasSuffix(route, ":generateContent")
	call.upstream.Key = cmp.Or(lease.OwnKey, call.upstream.Key, lease.Key)
	var err error
	if call.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest)); err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("berth: the request was cut short, or is over the limit of %d MiB", maxRequest>>20))
		return
	}
	if lease.Provider == OpenAI && inBackground(call.body) {
		refuse(w, http.StatusBadRequest, "berth: the gateway does not pass background requests")
		return
	}
	if lease.Admit != nil && !call.free {
		if err := lease.Admit(); err != nil {
			call.record(err)
			(&refusal{message: "berth: this chat may not call the model (" + cmp.Or(fault.Code(err), "internal") + ")"}).writeTo(w, lease.Provider)
			return
		}
	}
	call.url = call.upstream.URL + route + allowedQuery(r.URL.Query())
	copyHeaders(call.header, r.Header, requestHeaders)
	call.header.Set(lease.Provider.keyHeader, lease.Provider.keyPrefix+call.upstream.Key)
	call.serve(ctx, w)
}

// serve makes the call, again if that may help, and relays the outcome.
func (c *modelCall) serve(ctx context.Context, w http.ResponseWriter) {
	for attempt := 1; ; attempt++ {
		refused := c.try(ctx, w)
		if refused == nil {
			return
		}
		if ctx.Err() != nil {
			panic(http.ErrAbortHandler)
		}
		if !refused.temporary() || c.side || attempt > maxRetries {
			c.record(refused.fault(c.Provider))
			refused.writeTo(w, c.Provider)
			return
		}
		delay := backoff(attempt, refused.retryAfter)
		c.Notice(fmt.Sprintf("%s Retry %d of %d in %s.", refused.fault(c.Provider), attempt, maxRetries, delay.Round(100*time.Millisecond)))
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
}

// try makes one attempt. It returns nil once it has answered w.
func (c *modelCall) try(ctx context.Context, w http.ResponseWriter) *refusal {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(c.body))
	if err != nil {
		return &refusal{message: "its URL is not valid"}
	}
	req.Header = c.header
	resp, err := c.link.gateway.transport.RoundTrip(req)
	if err != nil {
		if ctx.Err() != nil { // The provider may have begun all the same.
			c.charge(new(meter))
		}
		return &refusal{message: redact(err.Error(), c.upstream.Key)}
	}
	defer resp.Body.Close()
	c.Progress()
	if resp.StatusCode != http.StatusOK {
		return readRefusal(resp, c.upstream.Key)
	}
	c.record(nil)
	copyHeaders(w.Header(), resp.Header, replyHeaders)
	cost := &meter{stream: strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")}
	stream := &wholeStream{Reader: io.TeeReader(resp.Body, cost), call: c, whole: !cost.stream}
	defer c.charge(cost)
	if err := c.relay(w, pace.Reader(stream)); err != nil {
		// Part of the reply is with the CLI, so only the CLI can ask again.
		if ctx.Err() == nil {
			c.record(fault.Failed.New("model_unavailable", "%s's reply was cut off: %v.", c.Provider.name, err))
		}
		if !c.Provider.hideCuts || ctx.Err() != nil {
			panic(http.ErrAbortHandler)
		}
	}
	return nil
}

func (c *modelCall) charge(cost *meter) {
	if c.Spent != nil && !c.free {
		c.Spent(cost.total(len(c.body)))
	}
}

// relay flushes each read at once. It fails only if the provider's side does.
func (c *modelCall) relay(w http.ResponseWriter, body io.Reader) error {
	rc := http.NewResponseController(w)
	buf := make([]byte, 32<<10)
	for {
		n, err := body.Read(buf)
		c.Progress()
		if _, err := w.Write(buf[:n]); err != nil || rc.Flush() != nil {
			return nil //nolint:nilerr // The CLI has hung up, which is its right.
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// A wholeStream fails if it ends before the provider's last event. A proxy on
// the way can turn a cut into a clean end, which Gemini CLI takes for success.
type wholeStream struct {
	io.Reader
	call  *modelCall
	seen  []byte // the end of what has been read
	whole bool
}

func (s *wholeStream) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if !s.whole {
		s.seen = append(append(s.seen[:0], s.seen[max(0, len(s.seen)-64):]...), p[:n]...)
		match := s.call.Provider.lastEvent.FindSubmatch(s.seen)
		if s.whole = match != nil; s.whole && bytes.HasPrefix(match[0], []byte(`"blockReason"`)) {
			s.call.record(fault.Failed.New("model_error", "%s blocked the prompt: %s.", s.call.Provider.name, match[1]))
		}
	}
	if errors.Is(err, io.EOF) && !s.whole {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (c *modelCall) record(err error) {
	if !c.side {
		c.setFailure(err)
	}
}

// backoff is the provider's Retry-After, or else doubles, with some jitter.
func backoff(attempt int, retryAfter string) time.Duration {
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxBackoff)
	}
	if at, err := http.ParseTime(retryAfter); err == nil {
		return min(max(time.Until(at), 0), maxBackoff)
	}
	delay := firstBackoff << (attempt - 1)
	return delay + rand.N(delay/4)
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
