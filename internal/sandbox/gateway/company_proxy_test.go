package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/http/httpproxy"

	"github.com/berth/berth/internal/sandbox/gateway/egress"
	tb "github.com/berth/berth/internal/testbed"
)

// Like most, this proxy wants a password, and opens no tunnel to ports such as 80. It answers for every server itself.
func TestThroughACompanysProxy(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic dXNlcjptYWRlLXVw" || r.Method == http.MethodConnect && r.URL.Port()[0] == '8':
			w.WriteHeader(http.StatusForbidden)
		case r.Method != http.MethodConnect:
			fmt.Fprint(w, "forwarded to ", r.URL.Host)
		default:
			conn, buffered, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\ntunnelled to "+r.Host)
			_, _ = http.ReadRequest(buffered.Reader)
		}
	}))
	defer proxy.Close()
	address := strings.Replace(proxy.URL, "//", "//user:made-up@", 1)
	settings := httpproxy.Config{HTTPProxy: address, HTTPSProxy: address, NoProxy: "a.example.com"}
	w := newWorld(t, egress.Config{Upstream: func(u *url.URL) (*url.URL, error) { return settings.ProxyFunc()(u) }})
	w.link.SetAccess(egress.Access{Policy: egress.Policy{egress.Public}})
	for line, want := range map[string]string{
		"CONNECT example.com:22":  "tunnelled to example.com:22",
		"GET http://example.com/": "forwarded to example.com",
		"CONNECT example.com:80":  "forwarded to example.com",
		"CONNECT " + w.lookUp(t, "known-only-there.test", dnsmessage.TypeA) + ":443": "tunnelled to known-only-there.test:443",

		"CONNECT example.com:81":  "403 berth: The operator's proxy does not allow example.com:81",
		"CONNECT inside.test:443": "loopback, private",
		"GET http://inside.test/": "loopback, private",
		"GET http://10.0.0.1/":    "loopback, private",
		"GET http://167772161/":   "does not resolve", // 10.0.0.1, to the proxy
	} {
		reply, dialled := w.ask(t, line)
		tb.Contains(t, line, reply, want)
		tb.Equal(t, "dialled directly", dialled, "")
	}
	_, dialled := w.ask(t, "CONNECT a.example.com:22")
	tb.Equal(t, "a host of NO_PROXY", dialled, "198.51.100.2:22")

	w.link.SetAccess(egress.Access{Policy: egress.Policy{egress.None}})
	for _, line := range []string{"CONNECT example.com:22", "CONNECT example.com:80", "GET http://example.com/"} {
		reply, _ := w.ask(t, line)
		tb.Contains(t, line, reply, "(none) does not allow")
	}
}
