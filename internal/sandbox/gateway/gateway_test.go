package gateway_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m, setUpOffice) }

const key = "made-up-key"

// A fixture is a link with a permit, as a sandbox would see it, before a mock provider.
type fixture struct {
	*gateway.Permit
	gateway *gateway.Gateway
	link    *gateway.Link
	url     string
	calls   atomic.Int32
	notices chan string
	spent   chan model.Record
}

func setUp(t *testing.T, p *model.API, provider http.HandlerFunc) *fixture {
	f := new(fixture)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.calls.Add(1) == 5 {
			w.Header().Set("X-Should-Retry", "false") // or it would go on for minutes
		}
		provider(w, r)
	}))
	t.Cleanup(upstream.Close)
	f.open(t, p, upstream.URL)
	return f
}

func (f *fixture) open(t *testing.T, p *model.API, upstreamURL string) {
	f.notices, f.spent = make(chan string, 100), make(chan model.Record, 100)
	f.gateway = gateway.New(model.AllAt(upstreamURL, key), egress.Config{})
	ln := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	link := f.gateway.Serve(ln, egress.Owner{Tenant: tenant.Operator})
	f.link, f.url = link, "http://"+ln.Addr().String()
	f.Permit = link.Permit(model.Grant{
		API: p, RetryTime: time.Minute, Notice: func(text string) { f.notices <- text }, Progress: func() {}, Ended: func(call model.Record) { f.spent <- call },
	}, nil)
	t.Cleanup(func() {
		f.Close()
		link.Close()
		f.gateway.Close()
	})
}

// stream returns as much of a reply as comes.
func (f *fixture) stream(t *testing.T, path, body string) (string, error) {
	resp, err := http.Post(f.url+path, "application/json", strings.NewReader(body))
	tb.Check(t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	return string(reply), err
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

func traits(e model.Error) string {
	return fmt.Sprintf("finish %q, rejected %t, overflow %t", e.Finish, e.Rejected, e.Overflow)
}

// traits describes the permit's failure.
func (f *fixture) traits() string {
	if e, ok := errors.AsType[*model.Error](f.Failure()); ok {
		return traits(*e)
	}
	return fmt.Sprint(f.Failure())
}

func TestOnlyModelRoutesPass(t *testing.T) {
	f := setUp(t, model.Google, func(http.ResponseWriter, *http.Request) {})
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
	f := setUp(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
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

func TestBytesAreFlushedAndCallsEndWithThePermit(t *testing.T) {
	f := setUp(t, model.Anthropic, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "data: "+firstOutput[model.Anthropic]+"\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	resp, err := http.Post(f.url+"/anthropic/v1/messages", "application/json", strings.NewReader("{}"))
	tb.Check(t, err)
	defer resp.Body.Close()
	tb.Equal(t, "the first line", tb.Must(bufio.NewReader(resp.Body).ReadString('\n'))(t), "data: "+firstOutput[model.Anthropic]+"\n")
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
		{409, `{"error":{"message":"Bad lock"}}`, "model_unavailable", 5},
		{429, `{"error":{"message":"Bad plan","type":"insufficient_quota","code":"insufficient_quota"}}`, "model_quota", 1},
		{429, `{"error":{"message":"Bad day","details":[{"violations":[{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}]}}`, "model_quota", 1},
		{429, `{"error":{"message":"Bad minute","details":[{"violations":[{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}]}]}}`, "model_rate_limited", 5},
		{429, `{"error":{"message":"Bad tier. Quota exceeded for metric: requests, limit: 0, model: m"}}`, "model_quota", 1},
		{400, `{"error":{"message":"Bad luck: your credit balance is too low"}}`, "model_quota", 1},
		{402, `{"error":{"message":"Bad card"}}`, "model_quota", 1},
		{502, "<html>Bad gateway</html>", "model_unavailable", 5},
	} {
		f := setUp(t, model.OpenAI, func(w http.ResponseWriter, _ *http.Request) {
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

func TestAdviceOnRetrying(t *testing.T) {
	for _, c := range []struct {
		status int
		header http.Header
		want   string // in the first notice, or with none in the failure
	}{
		{429, http.Header{"Retry-After": {"40"}}, "Retry 1 in 4"},
		{429, http.Header{"x-ratelimit-reset-tokens": {"20s"}}, "Retry 1 in 2"},
		{429, http.Header{"Retry-After": {"3600"}}, "failed: Anthropic answered 429, and asks for a wait of 1h0m0s"},
		{500, http.Header{"X-Should-Retry": {"false"}}, "failed: Anthropic answered 500"},
		{404, http.Header{"X-Should-Retry": {"true"}}, "Retry 1 in"},
	} {
		f := setUp(t, model.Anthropic, func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), c.header)
			w.WriteHeader(c.status)
		})
		var calling sync.WaitGroup
		calling.Go(func() {
			if resp, err := http.Post(f.url+messages, "application/json", strings.NewReader("{}")); err == nil {
				_ = resp.Body.Close()
				f.notices <- fmt.Sprint("failed: ", f.Failure())
			}
		})
		tb.Contains(t, fmt.Sprint(c.header), <-f.notices, c.want)
		f.Close()
		calling.Wait()
	}
}

func TestRequestsThatAnotherHistoryMayMend(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   model.Error
	}{
		{400, "The PDF specified was not valid", model.Error{Rejected: true}},
		{500, "image input is not supported", model.Error{Rejected: true}},
		{403, "Your input was flagged.", model.Error{Rejected: true, Finish: event.ContentFilter}},
		{400, `{"error":{"code":"content_filter"}}`, model.Error{Rejected: true, Finish: event.ContentFilter}},
		{400, "prompt is too long: 300000 tokens > 200000 maximum", model.Error{Rejected: true, Overflow: true}},
		{400, "The input token count (9) exceeds the maximum number of tokens allowed (8).", model.Error{Rejected: true, Overflow: true}},
		{429, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000.", model.Error{Rejected: true, Overflow: true}},
		{413, "<html>", model.Error{Rejected: true, Overflow: true}},
		{404, "no such model", model.Error{}},
		{400, "Your credit balance is too low", model.Error{}},
	} {
		f := setUp(t, model.OpenAI, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) })
		f.call(t, "POST /openai/v1/responses", nil)
		tb.Equal(t, c.body, f.traits(), traits(c.want))
	}
}

// Claude Code answers a 400 with a dozen variations of its request.
func TestSpendingCap(t *testing.T) {
	for _, whose := range []string{"API", "workspace API"} {
		f := setUp(t, model.Anthropic, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":{"type":"invalid_request_error","message":"You have reached your specified `+whose+` usage limits."}}`, http.StatusBadRequest)
		})
		status, _ := f.call(t, "POST "+messages, nil)
		tb.Equal(t, "status", status, http.StatusFailedDependency)
		tb.Equal(t, "code", fault.Code(f.Failure()), "model_quota")
	}
}

// Gemini CLI compacts with an unstreamed call, and can do without those that ask for JSON.
func TestUnstreamedCalls(t *testing.T) {
	for body, calls := range map[string]int32{`{}`: 5, `{"generationConfig":{"responseJsonSchema":{}}}`: 1} {
		f := setUp(t, model.Google, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		tb.Must(f.stream(t, "/google/v1beta/models/m:generateContent", body))(t)
		tb.Equal(t, "calls for "+body, f.calls.Load(), calls)
		tb.Equal(t, "it is the turn's failure", f.Failure() != nil, calls > 1)
	}
}

// Claude Code compacts when it is told this.
func TestBadRequestReachesTheCLI(t *testing.T) {
	const body = `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long"},"request_id":"r"}`
	f := setUp(t, model.Anthropic, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusBadRequest) })
	status, reply := f.call(t, "POST "+messages, nil)
	tb.Equal(t, "status", status, 400)
	tb.Contains(t, "the reply", reply, body)
}

func TestCompressedRequest(t *testing.T) {
	f := setUp(t, model.OpenAI, func(http.ResponseWriter, *http.Request) {})
	status, reply := f.call(t, "POST /openai/v1/responses", http.Header{"Content-Encoding": {"zstd"}})
	tb.Equal(t, "status", status, 415)
	tb.Contains(t, "the reply", reply, "compressed")
	tb.Equal(t, "calls", f.calls.Load(), 0)
}

func TestFromEnv(t *testing.T) {
	env := map[string]string{"CODEX_API_KEY": "first\n", "OPENAI_API_KEY": "second", "OPENAI_BASE_URL": "https://proxy.example/v1/?api-version=1"}
	read := func() (model.Providers, error) { return model.FromEnv(func(name string) string { return env[name] }) }
	all := tb.Must(read())(t)
	openAI, anthropic := all["openai"], all["anthropic"]
	tb.Equal(t, "OpenAI", []string{openAI.URL, openAI.Query, openAI.Key}, []string{"https://proxy.example/v1", "api-version=1", "first"})
	tb.Equal(t, "Anthropic", []string{anthropic.URL, anthropic.Key}, []string{"https://api.anthropic.com", ""})
	env["OPENAI_BASE_URL"] = "proxy.example"
	_, err := read()
	tb.Contains(t, "the error", fmt.Sprint(err), "OPENAI_BASE_URL is not an http or https URL")
}
