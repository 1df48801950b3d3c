// Package model forwards a sandbox's model calls to the provider. It adds the key, refuses request features that no CLI
// needs, retries, counts tokens, and records the original cause of a failure.
package model

import (
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// A Client reaches the providers, for all sandboxes.
type Client struct {
	providers Providers
	upstreams map[string]*upstream
	transport *http.Transport // used directly, so no redirect takes a key elsewhere
	rates     rates
}

// An upstream is a provider, with what a client has learnt of it.
type upstream struct {
	*Provider
	transport http.RoundTripper
	reached   atomic.Bool // whether it has ever answered
	reports   reports
}

// NewClient returns a client of the given providers. Each one's fallbacks must be among them, with the same API.
func NewClient(providers Providers) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// The standard library reads HTTPS_PROXY once, and the MCP SDK makes it do so as the program starts.
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	transport.MaxIdleConnsPerHost = 64
	c := &Client{providers: providers, upstreams: make(map[string]*upstream), transport: transport}
	for name, p := range providers {
		u := &upstream{Provider: p, transport: transport}
		if p.Transport != nil {
			u.transport = p.Transport(transport)
		}
		c.upstreams[name] = u
	}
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

// Providers returns all of them, which must not be changed.
func (c *Client) Providers() Providers { return c.providers }
