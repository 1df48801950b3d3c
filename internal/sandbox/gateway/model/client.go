// Package model forwards a sandbox's model calls to the provider. It adds the key, refuses request features that no CLI
// needs, retries, counts tokens, and records the original cause of a failure.
package model

import (
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/berth/berth/internal/base/fault"
)

// A Client reaches the providers, for all sandboxes.
type Client struct {
	upstreams Upstreams
	transport *http.Transport       // used directly, so no redirect takes a key elsewhere
	reached   map[*API]*atomic.Bool // whether it has ever answered
	rates     rates
}

// NewClient returns a client of the given upstreams.
func NewClient(upstreams Upstreams) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// The standard library reads HTTPS_PROXY once, and the MCP SDK makes it do so as the program starts.
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	transport.MaxIdleConnsPerHost = 64
	reached := make(map[*API]*atomic.Bool)
	for _, p := range apis {
		reached[p] = new(atomic.Bool)
	}
	c := &Client{upstreams: upstreams, transport: transport, reached: reached}
	c.PingAfter(30 * time.Second)
	return c
}

// PingAfter sets how long a connection may be silent before it is pinged. It must be called before any model call.
//
// A model may be silent for minutes, so calls have no deadline. Only a ping detects a dead connection, which HTTP/2 would
// otherwise keep using for every sandbox's calls.
func (c *Client) PingAfter(silence time.Duration) {
	c.transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: silence, PingTimeout: silence / 2}
}

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// CheckKey returns an error that names the variable to set, if p has no key.
func (c *Client) CheckKey(p *API) error {
	if c.upstreams[p].Key == "" {
		return fault.Unconfigured.New("missing_api_key", "Missing required environment variable: %s", strings.Join(p.keyVars, " or "))
	}
	return nil
}
