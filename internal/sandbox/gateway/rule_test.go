package gateway_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
	tb "github.com/berth/berth/internal/testbed"
)

// A secureWorld is a world in which example.com, and the names below it, have TLS on the ports that end in 443.
type secureWorld struct {
	*world
	trusted *x509.CertPool // as by a sandbox
}

func newSecureWorld(t *testing.T, policy string, rules ...egress.Rule) secureWorld {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Host, " ", r.Header.Get("Authorization"))
	}))
	t.Cleanup(server.Close)
	w := secureWorld{trusted: x509.NewCertPool(), world: newWorld(t, egress.Config{
		Listed:     []egress.Policy{{egress.HostName}},
		Registries: registry.Settings{CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
	})}
	plain := w.Dial
	w.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		if to.Port()%1000 == 443 {
			return net.Dial("tcp", server.Listener.Addr().String())
		}
		return plain(ctx, to)
	}
	dir := t.TempDir()
	tb.Check(t, w.WriteCertificates(dir))
	w.trusted.AppendCertsFromPEM(tb.Must(os.ReadFile(filepath.Join(dir, path.Base(sandbox.CABundlePath))))(t))
	access := egress.Access{Policy: strings.Fields(policy), Rules: rules}
	tb.Check(t, w.CheckAccess(access))
	w.link.SetAccess(access)
	return w
}

// A tunnel is a connection through the proxy.
type tunnel struct {
	net.Conn
	replies *bufio.Reader
}

func (w secureWorld) connect(t *testing.T, target string) tunnel {
	t.Helper()
	conn := tb.Must(net.Dial("tcp", w.address))(t)
	t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
	replies := bufio.NewReader(conn)
	tb.Contains(t, target, tb.Must(replies.ReadString('\n'))(t), " 200 ")
	tb.Must(replies.ReadString('\n'))(t)
	if host, port, _ := net.SplitHostPort(target); strings.HasSuffix(port, "443") {
		conn = tls.Client(conn, &tls.Config{ServerName: host, RootCAs: w.trusted})
	}
	return tunnel{conn, bufio.NewReader(conn)}
}

// ask sends a method, a target and perhaps headers, with spaces between them. It returns the reply's status and body, or else the error.
func (c tunnel) ask(request string) string {
	parts := strings.Fields(request)
	fmt.Fprintf(c, "%s %s HTTP/1.1\r\n%s\r\n\r\n", parts[0], parts[1], strings.Join(append(parts[2:], "Host: other.test"), "\r\n"))
	resp, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", string(body)))
}

func setting(host, token string, match egress.Match) egress.Rule {
	return egress.Rule{Host: host, Match: match, Headers: map[string]string{"authorization": token}}
}

func refusing(host string, match egress.Match) egress.Rule {
	return egress.Rule{Host: host, Match: match, Response: &egress.Response{Status: http.StatusForbidden, Body: "no"}}
}

func exactly(text string) egress.Matcher { return egress.Matcher{Exact: &text} }

func below(prefix string) egress.Match { return egress.Match{Path: egress.Matcher{StartsWith: prefix}} }

func TestTheFirstRuleThatMatchesDecides(t *testing.T) {
	c := newSecureWorld(t, "example.com",
		egress.Rule{Host: "example.com", Match: egress.Match{Path: exactly("/v1/open")}},
		setting("example.com", "post", egress.Match{Path: egress.Matcher{StartsWith: "/v1/"}, Methods: []string{"post", "PUT"}}),
		setting("example.com", "query", egress.Match{Query: []egress.Pair{{Key: exactly("model"), Value: egress.Matcher{Regex: `^m\d$`}}, {Key: exactly("x")}}}),
		setting("example.com", "header", egress.Match{Headers: []egress.Pair{{Key: exactly("AUTHORIZATION"), Value: exactly("stand-in")}}}),
		setting("EXAMPLE.com", "v1", below("/v1/")),
	).connect(t, "example.com:443")
	for request, token := range map[string]string{
		"POST /v1/open": "", "POST /v1/a": "post", "GET /v1/a Authorization:mine": "v1", "GET /V1/a": "", "GET /%76%31/a": "v1", "GET /v2 Authorization:mine": "mine",
		"GET /?model=no&model=m1&x": "query", "GET /?model=m1": "", "GET /?MODEL=m1&x": "", "GET / authorization:stand-in": "header", "GET / authorization:STAND-IN": "STAND-IN",
		"GET /v1/a Connection:Authorization": "v1", "GET https://a.example.com/v1/a": "v1", "POST /v1/a X-HTTP-Method-Override:DELETE": "v1",
		"GET /v1/../v2": "", "GET /v1/%2e%2e/v2": "", "GET /v1/..;/v2": "", "GET /v1/%252e%252e/v2": "", "GET /v1%2Fa": "", "GET //v1/a": "",
	} {
		tb.Equal(t, request, c.ask(request), strings.TrimSpace("200 example.com "+token))
	}
	tb.Contains(t, "TRACE", c.ask("TRACE /v1/a"), "400 ")
}

func TestWhereARulesHeadersGo(t *testing.T) {
	w := newSecureWorld(t, "public "+egress.HostName,
		setting("*", "any", below("/")), setting("*.example.com", "below", below("/b")), setting("a.example.com:8443", "port", below("/")),
		setting(egress.HostName, "host", below("/")))
	for target, want := range map[string]string{
		"example.com:443": "example.com any", "a.example.com:443": "a.example.com below", "a.example.com:8443": "a.example.com:8443 port",
		"example.com:80": "example.com", "a.example.com:8080": "a.example.com:8080", egress.HostName + ":3000": egress.HostName + ":3000 host",
	} {
		tb.Equal(t, target, w.connect(t, target).ask("GET /b"), "200 "+want)
	}
	tb.Equal(t, "what only a wider rule matches", w.connect(t, "a.example.com:443").ask("GET /a"), "200 a.example.com any")
	reply, _ := w.ask(t, "GET http://example.com:443/")
	tb.Equal(t, "it is sent in the clear to the port of TLS", strings.Contains(reply, "any"), false)

	access := egress.Access{Policy: egress.Policy{egress.Public}, Rules: []egress.Rule{setting("example.com", "secret", egress.Match{})}}
	body := tb.Must(w.Fetch(t.Context(), access, "It", "https://example.com/?to=https://a.example.com/"))(t)
	defer body.Close()
	tb.Equal(t, "after a redirect", string(tb.Must(io.ReadAll(body))(t)), "a.example.com ")
	tb.Equal(t, "it is in the variables", strings.Contains(fmt.Sprint(w.Env(access, nil)), "secret"), false)
}

func TestARuleBesideACredential(t *testing.T) {
	w := newSecureWorld(t, "example.com")
	for header, want := range map[string]string{
		"X-Other:1": "example.com Bearer token", "Authorization:rule": "example.com rule", "Host:example.com": "example.com Bearer token",
		"Host:a.example.com": "a.example.com", "X-HTTP-Method-Override:DELETE": "example.com",
	} {
		name, value, _ := strings.Cut(header, ":")
		w.link.SetAccess(egress.Access{
			Policy: egress.Policy{"example.com"}, Credentials: []egress.Credential{{URL: "https://example.com", Token: "token", ReadOnly: true}},
			Rules: []egress.Rule{{Host: "example.com", Headers: map[string]string{name: value}}},
		})
		tb.Equal(t, header, w.connect(t, "example.com:443").ask("GET /"), "200 "+want)
	}
}

func TestAResponseCannotBeWalkedAround(t *testing.T) {
	w := newSecureWorld(t, "example.com nowhere.test",
		refusing("example.com", below("/admin/")), refusing("example.com", egress.Match{Methods: []string{"DELETE"}}),
		refusing("example.com", egress.Match{Query: []egress.Pair{{Key: exactly("drop")}}}), refusing("nowhere.test", egress.Match{}), refusing("a.example.com", egress.Match{}))
	for _, target := range []string{"example.com:443", "example.com:8443", "example.com:80", "example.com:8080"} {
		c := w.connect(t, target)
		tb.Contains(t, target, c.ask("GET /administer?q=1"), "200 example.com")
		for _, request := range []string{
			"GET /admin/", "GET /%61dmin/x", "GET //admin/x", "GET /./admin/x", "GET /x/../admin/x", "GET /x/%2E%2E/admin/x", "GET /admin%2Fx", "GET /admin;a/x", "GET /admin%5Cx",
			"GET http://other.test/admin/x", "DELETE /", "delete /", "POST / X-HTTP-Method-Override:DELETE", "GET /?dr%6Fp=1", "GET /?a=1;drop=1",
		} {
			tb.Equal(t, target+" "+request, c.ask(request), "403 no")
		}
	}
	reply, _ := w.ask(t, "GET http://example.com/admin/x")
	tb.Contains(t, "with no tunnel", reply, " 403 ", "\r\n\r\nno")
	tb.Equal(t, "another protocol", w.connect(t, "example.com:22").ask("SSH-2.0-x y"), io.ErrUnexpectedEOF.Error())
	tb.Eventually(t, "the notice", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return strings.Contains(fmt.Sprint(w.notices), "only HTTP and HTTPS to example.com:22")
	})

	tb.Contains(t, "a name that does not exist", w.lookUp(t, "nowhere.test", dnsmessage.TypeA), "28.")
	tb.Equal(t, "its response", w.connect(t, "nowhere.test:443").ask("GET /"), "403 no")
	reply, _ = w.ask(t, "GET http://a.example.com/")
	tb.Contains(t, "a host that only a rule names", reply, " 403 berth: The network policy")
}

func TestRulesThatChange(t *testing.T) {
	w := newSecureWorld(t, "example.com")
	set := func(rule egress.Rule) {
		w.link.SetAccess(egress.Access{Policy: egress.Policy{"example.com"}, Rules: []egress.Rule{rule}})
	}
	early := w.connect(t, "example.com:443")
	tb.Equal(t, "with no rule", early.ask("GET /"), "200 other.test")
	set(setting("example.com", "first", egress.Match{}))
	_, _ = io.Copy(io.Discard, early) // until the gateway has closed it
	c := w.connect(t, "example.com:443")
	tb.Equal(t, "with one", c.ask("GET /"), "200 example.com first")
	set(setting("example.com", "renewed", egress.Match{}))
	tb.Equal(t, "on the same connection", c.ask("GET /"), "200 example.com renewed")
	tb.Contains(t, "another protocol reaches the server", w.connect(t, "example.com:22").ask("SSH-2.0-x /"), "200 other.test")
}

func TestRulesThatAreRefused(t *testing.T) {
	w := newWorld(t, egress.Config{})
	headers := func(h map[string]string) egress.Rule { return egress.Rule{Host: "a.test", Headers: h} }
	regex := func(text string) egress.Rule {
		return refusing("a.test", egress.Match{Path: egress.Matcher{Regex: text}})
	}
	for cause, rules := range map[string][]egress.Rule{
		"its host must be":      {{Host: "https://a.test"}},
		"is not one line":       {headers(map[string]string{"X-Key": "secret\r\nX-More: 1"})},
		"not a header's name":   {headers(map[string]string{"X Key": "secret"})},
		"X-Key twice":           {headers(map[string]string{"X-Key": "secret", "x-key": "secret"})},
		"gateway's to set":      {headers(map[string]string{"content-length": "1"})},
		"limit of 1 MiB":        {headers(map[string]string{"X-Key": strings.Repeat("secret", 1<<18)})},
		"not both":              {{Host: "a.test", Headers: map[string]string{"X-Key": "secret"}, Response: &egress.Response{Status: 200}}},
		"from 200 to 599":       {{Host: "a.test", Response: &egress.Response{Status: 101}}},
		"cannot have a body":    {{Host: "a.test", Response: &egress.Response{Status: 204, Body: "x"}}},
		"is not a method":       {refusing("a.test", egress.Match{Methods: []string{"GET POST"}})},
		"not RE2":               {regex(`(?=a)`)},
		"limit of 1024 bytes":   {regex(strings.Repeat("a", 1025))},
		"limit of 20000 steps":  {regex(strings.Repeat("a{1000}", 11)), regex(strings.Repeat("b{1000}", 11))},
		"and the limit is 256.": make([]egress.Rule, 257),
	} {
		err := w.CheckAccess(egress.Access{Rules: rules})
		tb.Equal(t, cause, fault.Code(err), "invalid_request")
		tb.Contains(t, "the error", fmt.Sprint(err), cause)
		tb.Equal(t, cause+": it quotes a value", strings.Contains(fmt.Sprint(err), "secret"), false)
	}
}
