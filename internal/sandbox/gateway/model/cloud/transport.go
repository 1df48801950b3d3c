package cloud

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
)

const maxErrorBody = 64 << 10

type transport struct {
	*Route
	next http.RoundTripper
}

// A call is a copy of a request, which is changed on its way to the cloud.
type call struct {
	*http.Request
	base, endpoint string // the two parts of its path, escaped
	body           string
	counts         bool // It only counts tokens.
	// project and secrets are what no error may quote.
	project string
	secrets []string
}

// RoundTrip implements [http.RoundTripper].
func (t transport) RoundTrip(plain *http.Request) (*http.Response, error) {
	c, err := t.newCall(plain)
	if err != nil {
		return nil, err
	}
	if f := t.service.translate(c); f != nil {
		return f.response(c, nil), nil
	}
	hasKey := c.Header.Get(t.KeyHeader) != "" || c.Header.Get("Authorization") != ""
	for renewed := false; ; renewed = true {
		var forget func()
		if !hasKey {
			var f *failure
			if forget, f = t.service.authorize(c); c.Context().Err() != nil {
				return nil, c.Context().Err()
			} else if f != nil {
				return f.response(c, nil), nil
			}
		}
		resp, f, err := t.send(c)
		if f == nil {
			return resp, err
		}
		if f.status != http.StatusUnauthorized || hasKey || renewed {
			return f.response(c, resp.Header), nil
		}
		forget() // They may have been revoked, or have expired while the machine slept.
	}
}

func (t transport) newCall(plain *http.Request) (*call, error) {
	defer plain.Body.Close()
	var body strings.Builder
	body.Grow(int(max(plain.ContentLength, 0)))
	if _, err := io.Copy(&body, plain.Body); err != nil {
		return nil, err
	}
	c := &call{
		Request: plain.Clone(plain.Context()), base: t.path, endpoint: strings.TrimPrefix(plain.URL.EscapedPath(), t.path),
		body: body.String(), project: t.project,
	}
	c.counts = strings.HasSuffix(c.endpoint, "/count_tokens")
	c.ContentLength = int64(len(c.body))
	return c, nil
}

// redirect gives the call another path below the base URL's, which must be escaped, and another body.
func (c *call) redirect(path, body string) {
	c.URL.RawPath, c.body, c.ContentLength = c.base+path, body, int64(len(body))
	c.URL.Path, _ = url.PathUnescape(c.URL.RawPath)
}

// send makes one attempt. With a failure, the response has only its header.
func (t transport) send(c *call) (*http.Response, *failure, error) {
	req := c.Clone(c.Context())
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(c.body)), nil }
	req.Body, _ = req.GetBody()
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, nil, hiddenError{err, c.hide(err.Error())}
	}
	h := resp.Header
	if id := cmp.Or(h.Get("X-Amzn-Requestid"), h.Get("Apim-Request-Id"), h.Get("Request-Id"), h.Get("X-Request-Id")); id != "" {
		h.Set("Request-Id", id)
	}
	if resp.StatusCode == http.StatusOK {
		if err := t.service.accept(c, resp); err != nil {
			return nil, nil, err
		}
		return resp, nil, nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	f := t.service.explain(resp.StatusCode, h, body)
	if f.status == http.StatusForbidden || f.status == http.StatusNotFound { // Only the operator may learn which role or resource it was.
		slog.Warn("a cloud has refused a model call", "host", c.URL.Host, "status", resp.StatusCode, "message", c.hideSecrets(f.message))
	}
	return resp, f, nil
}

// replaceBody gives a response a body whose length is not known.
func replaceBody(resp *http.Response, contentType string, body io.ReadCloser) {
	resp.Body, resp.ContentLength = body, -1
	resp.Header.Del("Content-Length")
	resp.Header.Set("Content-Type", contentType)
}
