package cloud_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/sandbox/gateway/model/cloud"
	"github.com/berth/berth/internal/sandbox/gateway/model/cloud/cloudtest"
	tb "github.com/berth/berth/internal/testbed"
)

// The SDKs read the process's variables, so no test here is parallel.
func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	tb.Main(m)
}

var (
	azure   = cloud.Config{Cloud: "azure", API: "openai", URL: "https://made-up.openai.azure.com"}
	bedrock = cloud.Config{Cloud: "bedrock", API: "anthropic", Region: "eu-west-1"}
	claude  = cloud.Config{Cloud: "vertex", API: "anthropic", Project: cloudtest.Project}
	gemini  = cloud.Config{Cloud: "vertex", API: "google", Project: cloudtest.Project}
)

// A client sends the plain API's requests through a route. Whatever its URL, they reach a handler on loopback.
type client struct {
	*cloud.Route
	api       string
	transport http.RoundTripper
}

type toServer struct{ *httptest.Server }

func (s toServer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.URL.Scheme, r.URL.Host = "http", s.Listener.Addr().String()
	return s.Client().Transport.RoundTrip(r)
}

func connect(t *testing.T, cfg cloud.Config, handler http.HandlerFunc) client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cfg.Getenv = os.Getenv
	route := tb.Must(cloud.New(cfg))(t)
	return client{route, cfg.API, route.Transport(toServer{server})}
}

func (c client) post(t *testing.T, endpoint string, header http.Header, body string) http.Response {
	t.Helper()
	req := tb.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+endpoint, strings.NewReader(body)))(t)
	if header != nil {
		req.Header = header
	}
	resp, err := c.transport.RoundTrip(req)
	tb.Check(t, err)
	t.Cleanup(func() { _ = resp.Body.Close() })
	return *resp
}

// ask asks a model for a stream, and returns the status and the whole body.
func (c client) ask(t *testing.T, model string) (int, string) {
	t.Helper()
	endpoint := map[string]string{"openai": "/responses", "anthropic": "/v1/messages", "google": "/v1beta/models/" + url.PathEscape(model) + ":streamGenerateContent"}[c.api]
	resp := c.post(t, endpoint, nil, fmt.Sprintf(`{"model": %q, "stream": true}`, model))
	return resp.StatusCode, string(tb.Must(io.ReadAll(resp.Body))(t))
}

func withCredentials(t *testing.T) { tb.Setenv(t, cloudtest.Credentials(t, nil)...) }

func TestSettings(t *testing.T) {
	const resource = "https://x.openai.azure.com"
	for _, c := range []struct {
		cfg       cloud.Config
		env, want string
	}{
		{cloud.Config{Cloud: "aws", API: "anthropic"}, "", `cloud must be "azure", "bedrock" or "vertex", not "aws"`},
		{cloud.Config{Cloud: "bedrock", API: "openai"}, "", `the cloud "bedrock" needs api = "anthropic", not "openai"`},
		{cloud.Config{Cloud: "bedrock", API: "anthropic"}, "", `region, or else AWS_REGION, must be one such as "us-east-1", not ""`},
		{cloud.Config{Cloud: "bedrock", API: "anthropic"}, "AWS_REGION=us-west-2", "https://bedrock-runtime.us-west-2.amazonaws.com"},
		{bedrock, "AWS_ENDPOINT_URL=http://bucket.test", "https://bedrock-runtime.eu-west-1.amazonaws.com"},
		{bedrock, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME=https://private.test/", "https://private.test"},
		{bedrock, "AWS_BEARER_TOKEN_BEDROCK= key", "https://bedrock-runtime.eu-west-1.amazonaws.comkey"},
		{cloud.Config{Cloud: "bedrock", API: "anthropic", Region: "us-east-1", Project: "p"}, "", `project is only for the cloud "vertex"`},
		{cloud.Config{Cloud: "vertex", API: "google"}, "", `project, or else GOOGLE_CLOUD_PROJECT, must be an id such as "my-project", not ""`},
		{cloud.Config{Cloud: "vertex", API: "google", Region: "us-east5"}, "GOOGLE_CLOUD_PROJECT=p", "https://us-east5-aiplatform.googleapis.com"},
		{gemini, "GOOGLE_CLOUD_LOCATION=a.test/", `region, or else GOOGLE_CLOUD_LOCATION, must be one such as "global" or "us-east5", not "a.test/"`},
		{cloud.Config{Cloud: "azure", API: "openai"}, "", `the cloud "azure" needs the resource's url, such as "https://NAME.openai.azure.com"`},
		{cloud.Config{Cloud: "azure", API: "openai", URL: resource}, "", resource + "/openai/v1"},
		{cloud.Config{Cloud: "azure", API: "openai", URL: resource + "/openai/v1", Query: "api-version=preview"}, "", resource + "/openai/v1"},
		{cloud.Config{Cloud: "azure", API: "openai", URL: resource + "/openai/responses", Query: "api-version=2025-04-01-preview"}, "", resource + "/openai"},
	} {
		c.cfg.Getenv = tb.Getenv(c.env)
		route, err := cloud.New(c.cfg)
		got := fmt.Sprint(err)
		if err == nil {
			got = route.URL + route.Key
		}
		tb.Equal(t, c.cfg.Cloud+" "+c.env, got, c.want)
	}
}
