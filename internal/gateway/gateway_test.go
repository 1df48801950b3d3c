package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/tenant"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

const key = "made-up-key"

// A fixture is a link with a lease, as a sandbox would see it, before a mock provider.
type fixture struct {
	*gateway.Lease
	url     string
	calls   atomic.Int32
	notices chan string
}

func setUp(t *testing.T, p *gateway.Provider, provider http.HandlerFunc) *fixture {
	f := &fixture{notices: make(chan string, 100)}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.calls.Add(1)
		provider(w, r)
	}))
	gw := gateway.New(gateway.AllAt(upstream.URL, key), gateway.Network{})
	ln := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	link := gw.Serve(ln, gateway.Owner{Tenant: tenant.Operator})
	f.url = "http://" + ln.Addr().String()
	f.Lease = link.Lease(gateway.Grant{Provider: p, Notice: func(text string) { f.notices <- text }, Progress: func() {}})
	t.Cleanup(func() {
		f.Close()
		link.Close()
		gw.Close()
		upstream.Close()
		http.DefaultClient.CloseIdleConnections()
	})
	return f
}

func (f *fixture) call(t *testing.T, request string, header http.Header) (int, string) {
	method, path, _ := strings.Cut(request, " ")
	req := tb.Must(http.NewRequest(method, f.url+path, strings.NewReader("{}")))(t)
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	tb.Check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, fmt.Sprint(resp.Header) + string(tb.Must(io.ReadAll(resp.Body))(t))
}

func TestOnlyModelRoutesPass(t *testing.T) {
	f := setUp(t, gateway.Google, func(http.ResponseWriter, *http.Request) {})
	for _, request := range []string{
		"GET /google/v1beta/models/m:generateContent", "POST /google/v1beta/files", "POST /openai/v1/responses",
		"POST /google/v1beta/models/../files:generateContent", "POST /google/v1beta/models/m%2F..:generateContent",
		"POST /google/v1beta/models/m:generateContent%3Fx",
	} {
		status, _ := f.call(t, request, nil)
		tb.Equal(t, request, status, 404)
	}
	tb.Equal(t, "calls", f.calls.Load(), 0)
}

func TestOnlyKnownHeadersPass(t *testing.T) {
	var got *http.Request
	f := setUp(t, gateway.OpenAI, func(w http.ResponseWriter, r *http.Request) {
		got = r
		w.Header().Set("Openai-Organization", "the-operator")
	})
	_, reply := f.call(t, "POST /openai/v1/responses?beta=true&key=theirs", http.Header{
		"Authorization": {"Bearer theirs"}, "Openai-Project": {"theirs"}, "Cookie": {"theirs"}, "X-Codex-Window-Id": {"1"},
	})
	tb.Equal(t, "URL", got.URL.String(), "/v1/responses?beta=true")
	tb.Equal(t, "key", got.Header["Authorization"], []string{"Bearer " + key})
	tb.Equal(t, "Codex's own header", got.Header.Get("X-Codex-Window-Id"), "1")
	if text := fmt.Sprint(got.Header) + reply; strings.Contains(text, "theirs") || strings.Contains(text, "the-operator") {
		t.Errorf("too much passed: %s", text)
	}
}

func TestBytesAreFlushedAndCallsEndWithTheLease(t *testing.T) {
	f := setUp(t, gateway.Anthropic, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "data: first\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	resp, err := http.Post(f.url+"/anthropic/v1/messages", "application/json", strings.NewReader("{}"))
	tb.Check(t, err)
	defer resp.Body.Close()
	tb.Equal(t, "the first line", tb.Must(bufio.NewReader(resp.Body).ReadString('\n'))(t), "data: first\n")
	f.Close()
	if _, err := io.ReadAll(resp.Body); err == nil {
		t.Error("the stream ended as if it were whole")
	}
	tb.Check(t, f.Failure())
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, code string
		calls      int32
	}{
		{401, `{"error":{"message":"Bad key ` + key + `"}}`, "model_auth", 1},
		{400, `{"error":{"message":"Bad key","details":[{"reason":"API_KEY_INVALID"}]}}`, "model_auth", 1},
		{404, `{"error":{"message":"Bad model"}}`, "model_error", 1},
		{302, "Bad redirect", "model_error", 1},
		{429, `{"error":{"message":"Bad rate"}}`, "model_rate_limited", 5},
		{502, "<html>Bad gateway</html>", "model_unavailable", 5},
	} {
		f := setUp(t, gateway.OpenAI, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "0")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		status, reply := f.call(t, "POST /openai/v1/responses", nil)
		what := fmt.Sprint(c.status, ": ")
		tb.Equal(t, what+"status", status, 400)
		tb.Equal(t, what+"code", fault.Code(f.Failure()), c.code)
		tb.Equal(t, what+"calls", f.calls.Load(), c.calls)
		tb.Equal(t, what+"notices", len(f.notices), int(c.calls-1))
		tb.Contains(t, what+"failure", f.Failure().Error(), "Bad ")
		tb.Equal(t, what+"shows the key", strings.Contains(reply+f.Failure().Error(), key), false)
	}
}

func TestFromEnv(t *testing.T) {
	env := map[string]string{"CODEX_API_KEY": "first\n", "OPENAI_API_KEY": "second", "OPENAI_BASE_URL": "https://proxy.example/v1/"}
	upstreams := tb.Must(gateway.FromEnv(func(name string) string { return env[name] }))(t)
	tb.Equal(t, "OpenAI", upstreams[gateway.OpenAI], gateway.Upstream{URL: "https://proxy.example/v1", Key: "first"})
	tb.Equal(t, "Anthropic", upstreams[gateway.Anthropic], gateway.Upstream{URL: "https://api.anthropic.com"})
}
