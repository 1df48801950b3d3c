package gateway_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

// A world is a link whose names and connections are made up. Whatever is
// dialled reaches one server on loopback, so no packet goes anywhere else.
type world struct {
	*gateway.Gateway
	link    *gateway.Link
	address string

	mu       sync.Mutex
	dialled  []string
	resolved []string
	notices  []string
}

var names = map[string]string{
	"example.com": "198.51.100.1", "a.example.com": "198.51.100.2", "evilexample.com": "198.51.100.3", "mixed.test": "10.0.0.1 198.51.100.4",
	"inside.test": "10.0.0.2", "git.test": "10.0.0.3", "npm.test": "10.0.0.4", "localhost": "127.0.0.1",
}

func newWorld(t *testing.T, n egress.Config) *world { return newWorldOf(t, tenant.Operator, n) }

func newWorldOf(t *testing.T, tenantID string, n egress.Config) *world {
	w := new(world)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/locked" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, r.Host, " ", r.Header.Get("Authorization"))
	}))
	n.Resolve = func(_ context.Context, host string) (addrs []netip.Addr, _ error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.resolved = append(w.resolved, host)
		for text := range strings.FieldsSeq(names[host]) {
			addrs = append(addrs, netip.MustParseAddr(text))
		}
		return addrs, nil
	}
	n.Dial = func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dialled = append(w.dialled, to.String())
		return net.Dial("tcp", server.Listener.Addr().String())
	}
	ln := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	w.Gateway, w.address = gateway.New(nil, n), ln.Addr().String()
	w.link = w.Serve(ln, egress.Owner{Tenant: tenantID})
	permit := w.link.Permit(model.Grant{Notice: func(text string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.notices = append(w.notices, text)
	}}, nil)
	t.Cleanup(func() {
		permit.Close()
		w.link.Close()
		server.Close()
	})
	return w
}

// ask sends one request line to the proxy, and returns the reply and what was dialled for it.
func (w *world) ask(t *testing.T, line string) (reply, dialled string) {
	conn := tb.Must(net.Dial("tcp", w.address))(t)
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n", line)
	r := bufio.NewReader(conn)
	if reply = tb.Must(r.ReadString('\n'))(t); strings.HasPrefix(line, "CONNECT") && strings.Contains(reply, " 200 ") {
		fmt.Fprint(conn, "GET / HTTP/1.0\r\nHost: tunnel\r\n\r\n")
	}
	reply += string(tb.Must(io.ReadAll(r))(t))
	w.mu.Lock()
	defer w.mu.Unlock()
	dialled, w.dialled = strings.Join(w.dialled, " "), nil
	return reply, dialled
}

func mustURL(text string) *url.URL {
	u, _ := url.Parse(text)
	return u
}

var operator = egress.Config{
	Listed:      []egress.Policy{{"inside.test:8080", "10.9.0.0/24"}},
	Credentials: []egress.OperatorCredential{{Credential: egress.Credential{URL: "http://git.test", Header: "Authorization", Token: "the-token"}}},
	Registries: registry.Settings{
		Env:  map[string]string{"npm_config_registry": "https://user:the-password@npm.test/"},
		URLs: []*url.URL{mustURL("https://user:the-password@npm.test/")},
	},
}

func TestPolicies(t *testing.T) {
	for _, c := range []struct{ policy, target, dialled string }{
		{"none", "example.com:443", ""},
		{"none", "npm.test:443", ""},
		{"packages", "example.com:443", ""},
		{"packages", "npm.test:443", "10.0.0.4:443"},
		{"packages", "npm.test:22", ""},
		{"public", "npm.test:443", "10.0.0.4:443"},
		{"public", "example.com:22", "198.51.100.1:22"},
		{"public", "mixed.test:81", "198.51.100.4:81"},
		{"public", "inside.test:8080", ""},
		{"public", "git.test:80", ""},
		{"inside.test", "inside.test:8080", "10.0.0.2:8080"},
		{"inside.test", "inside.test:22", ""},
		{"localhost", "localhost:81", ""},
		{"10.0.0.2", "10.0.0.2:8080", ""},
		{"example.com", "EXAMPLE.com.:81", "198.51.100.1:81"},
		{"example.com", "a.example.com:81", ""},
		{"example.com:443", "example.com:81", ""},
		{"*.example.com", "a.example.com:81", "198.51.100.2:81"},
		{"*.example.com", "evilexample.com:81", ""},
		{"a.*.com", "a.example.com:81", "198.51.100.2:81"},
		{"*.*.com", "example.com:81", ""},
		{"198.51.100.0/30", "198.51.100.3:81", "198.51.100.3:81"},
		{"198.51.100.0/30", "198.51.100.4:81", ""},
		{"198.51.100.0/30", "example.com:81", ""},
		{"10.0.0.0/8", "10.0.0.2:8080", ""},
		{"10.9.0.0/16", "10.9.0.1:81", "10.9.0.1:81"},
		{"public !198.51.100.0/31", "example.com:81", ""},
		{"public !198.51.100.0/31", "[64:ff9b::c633:6401]:81", ""},
		{"public !198.51.100.0/31", "a.example.com:81", "198.51.100.2:81"},
		{"!10.0.0.0/8", "example.com:81", ""},
		{"packages example.com", "example.com:81", "198.51.100.1:81"},
	} {
		config := operator
		config.Registries = registry.Settings{URLs: []*url.URL{mustURL("https://npm.test/")}}
		w := newWorld(t, config)
		w.link.SetAccess(egress.Access{Policy: strings.Fields(c.policy)})
		for _, line := range []string{"CONNECT " + c.target, "GET http://" + c.target + "/"} {
			reply, dialled := w.ask(t, line)
			tb.Equal(t, c.policy+": "+line, dialled, c.dialled)
			tb.Contains(t, c.policy+": "+line, reply, map[bool]string{true: " 403 berth: ", false: " 200 "}[c.dialled == ""])
		}
		tb.Equal(t, c.policy+": notices of "+c.target, len(w.notices), map[bool]int{true: 1}[c.dialled == ""])
	}
}

func TestInternalAddressesAreNeverDialled(t *testing.T) {
	w := newWorld(t, egress.Config{})
	for host := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
		[::1] [::] [fe80::1] [fd00::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::a00:1] [2002:a00:1::] localhost inside.test`) {
		for _, policy := range []egress.Policy{{egress.Public}, {host}} {
			w.link.SetAccess(egress.Access{Policy: policy})
			reply, dialled := w.ask(t, "CONNECT "+host+":80")
			tb.Equal(t, host, dialled, "")
			tb.Contains(t, host, reply, "403", "loopback, private or link-local")
		}
	}
}

func TestCredentials(t *testing.T) {
	w := newWorld(t, operator)
	policy := egress.Policy{"git.test", "example.com", egress.Packages}
	w.link.SetAccess(egress.Access{Policy: policy})
	for line, want := range map[string]bool{"GET http://git.test/x": true, "GET http://example.com/": false, "CONNECT git.test:80": true, "TRACE http://git.test/": false} {
		reply, _ := w.ask(t, line)
		tb.Equal(t, line, strings.Contains(reply, "git.test the-token"), want)
	}
	env := w.Env(egress.Access{Policy: policy, Credentials: []egress.Credential{{URL: "https://example.com", Token: "the-chats"}}}, nil)
	tb.Equal(t, "the registry", env["npm_config_registry"], "https://npm.test/")
	if text := fmt.Sprint(env, w.Env(egress.Access{Policy: egress.Policy{}}, nil)); strings.Contains(text, "the-") {
		t.Errorf("a secret is in %s", text)
	}
}

func TestARefusedTokenIsANotice(t *testing.T) {
	w := newWorld(t, operator)
	w.link.SetAccess(egress.Access{Policy: egress.Policy{"git.test", "example.com"}})
	for _, address := range []string{"git.test/open", "example.com/locked"} {
		w.ask(t, "GET http://"+address)
	}
	tb.Equal(t, "notices with no refused token", len(w.notices), 0)
	for range 2 {
		reply, _ := w.ask(t, "GET http://git.test/locked")
		tb.Contains(t, "the reply", reply, " 401 ")
	}
	tb.Equal(t, "notices", len(w.notices), 1)
	tb.Contains(t, "the notice", w.notices[0], "git.test refused the token")
}

func TestARegistrysPasswordOnlyReads(t *testing.T) {
	w := newWorld(t, egress.Config{Registries: registry.Settings{URLs: []*url.URL{mustURL("http://user:password@npm.test/")}}})
	w.link.SetAccess(egress.Access{Policy: nil})
	for method, want := range map[string]bool{"GET": true, "PUT": false} {
		reply, _ := w.ask(t, method+" http://npm.test/package")
		tb.Equal(t, method, strings.Contains(reply, "Basic "), want)
	}
}

func TestARegistrysPasswordIsForTheTenantsChosen(t *testing.T) {
	for chosen, want := range map[string]bool{"": false, "other": false, "other acme": true, "*": true} {
		w := newWorldOf(t, "acme", egress.Config{
			Registries: registry.Settings{URLs: []*url.URL{mustURL("http://user:password@npm.test/")}}, RegistryTenants: strings.Fields(chosen),
		})
		w.link.SetAccess(egress.Access{})
		reply, _ := w.ask(t, "GET http://npm.test/package")
		tb.Contains(t, "the reply", reply, " 200 ")
		tb.Equal(t, "it is sent, for "+chosen, strings.Contains(reply, "Basic "), want)
	}
}

func TestCeiling(t *testing.T) {
	w := newWorld(t, egress.Config{Ceiling: egress.Policy{egress.Packages, "*.example.com", "203.0.113.0/24"}})
	for policy, code := range map[string]string{
		"none": "", "packages a.example.com:443 *.b.example.com": "", "public": "network_not_allowed", "*.com": "network_not_allowed",
		"203.0.113.7 203.0.113.128/25 !10.0.0.0/8": "", "203.0.112.0/23": "network_not_allowed", "a.*.com": "network_not_allowed", "!example.com": "invalid_request",
		"none packages": "invalid_request", "https://a.example.com": "invalid_request", "*": "invalid_request", "pakages": "invalid_request", "all": "invalid_request", "a.example.com:0": "invalid_request",
	} {
		tb.Equal(t, policy, fault.Code(w.CheckPolicy(strings.Fields(policy))), code)
	}
	w.link.SetAccess(egress.Access{Policy: egress.Policy{egress.Public}}) // as stored before the ceiling was lowered
	_, dialled := w.ask(t, "CONNECT example.com:443")
	tb.Equal(t, "dialled", dialled, "")
}
