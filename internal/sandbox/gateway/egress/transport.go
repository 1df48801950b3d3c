package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

// A checker returns the addresses at which a target may be reached, or a [denial].
type checker func(context.Context, pattern) ([]netip.Addr, error)

// A transport makes HTTP requests to the targets that its checker allows.
type transport struct {
	network *Network
	check   checker
	direct  *http.Transport
	// forwarded sends plain HTTP to the operator's proxy. Most such proxies open tunnels only to port 443.
	forwarded *http.Transport
}

var errBadTarget = errors.New("its host or port is not valid")

func (n *Network) newTransport(check checker, roots *x509.CertPool) *transport {
	base := &http.Transport{
		TLSHandshakeTimeout: 3 * dialTimeout, DisableCompression: true, MaxIdleConns: 32, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}
	t := &transport{network: n, check: check, direct: base.Clone(), forwarded: base}
	t.direct.TLSClientConfig = &tls.Config{RootCAs: roots}
	t.direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		target, _ := parsePattern(address) // RoundTrip has checked it.
		return n.dial(ctx, check, target)
	}
	t.forwarded.Proxy = func(r *http.Request) (*url.URL, error) { return n.Upstream(r.URL) }
	return t
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	target, ok := targetOf(r.URL)
	if !ok {
		return nil, errBadTarget
	}
	if r.URL.Scheme != "http" || t.network.upstream("http", target) == nil {
		return t.direct.RoundTrip(r)
	}
	if _, err := t.check(r.Context(), target); err != nil {
		return nil, err
	}
	return t.forwarded.RoundTrip(r)
}

func (t *transport) CloseIdleConnections() {
	t.direct.CloseIdleConnections()
	t.forwarded.CloseIdleConnections()
}
