// Package cloud reaches models through Azure, Bedrock and Vertex. Each route takes a request of the plain API, and gives
// back that API's reply or error, so the gateway's retries, meter and fallbacks have no case for a cloud.
package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// Config says where a provider is. Its fields are the keys of berth.toml, which errors name.
type Config struct {
	Cloud string // "azure", "bedrock" or "vertex"
	API   string // "openai", "anthropic" or "google"
	// URL has no query, and is empty for the cloud's own.
	URL, Query string
	Region     string
	Project    string // at Google
	Profile    string // in ~/.aws
	KeyHeader  string // empty for the cloud's own
	// Model and the values of Models are the operator's choice. A sandbox can name any other model only if it is a public one.
	Model  string
	Models map[string]string
	// Getenv gives the defaults. The SDKs' chains read the process's own variables.
	Getenv func(string) string
}

// A Route leads to one API in one cloud.
type Route struct {
	// URL is the base URL for the plain API's requests.
	URL string
	// KeyHeader is where a request has its key. One that has none gets the credentials of the cloud's chain.
	KeyHeader string
	// Key is the one that the cloud's SDK would take from a variable, if that is set.
	Key string
	// Models takes the place of the Config's. Tenants read its values, so none names the account.
	Models map[string]string

	service service
	path    string // of URL, escaped
	project string
}

// A service is what differs between the clouds.
type service interface {
	// translate turns a call of the plain API into the cloud's, or refuses it.
	translate(c *call) *failure
	// authorize adds the chain's credentials, and returns a function that drops them from its cache.
	authorize(c *call) (forget func(), _ *failure)
	// accept turns the cloud's reply, which has the status 200, into the plain API's.
	accept(c *call, resp *http.Response) error
	// explain reads the cloud's error.
	explain(status int, header http.Header, body []byte) *failure
}

// New returns the route to a cloud. It looks for no credentials: the first call does.
func New(cfg Config) (r *Route, err error) {
	switch {
	case cfg.Cloud == "azure" && cfg.API == "openai":
		r, err = newAzure(cfg)
	case cfg.Cloud == "bedrock" && cfg.API == "anthropic":
		r, err = newBedrock(cfg)
	case cfg.Cloud == "vertex" && (cfg.API == "anthropic" || cfg.API == "google"):
		r, err = newVertex(cfg)
	case apis[cfg.Cloud] == "":
		return nil, fmt.Errorf(`cloud must be "azure", "bedrock" or "vertex", not %q`, cfg.Cloud)
	default:
		return nil, fmt.Errorf("the cloud %q needs api = %s, not %q", cfg.Cloud, apis[cfg.Cloud], cfg.API)
	}
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(r.URL)
	if err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" {
		return nil, errors.New("its endpoint is not an http or https URL")
	}
	r.path, r.KeyHeader = base.EscapedPath(), cmp.Or(cfg.KeyHeader, r.KeyHeader)
	return r, cfg.checkUnused()
}

var apis = map[string]string{"azure": `"openai"`, "bedrock": `"anthropic"`, "vertex": `"anthropic" or "google"`}

func (cfg Config) checkUnused() error {
	switch {
	case cfg.Region != "" && cfg.Cloud == "azure":
		return errors.New(`region is not for the cloud "azure", whose url says where it is`)
	case cfg.Project != "" && cfg.Cloud != "vertex":
		return errors.New(`project is only for the cloud "vertex"`)
	case cfg.Profile != "" && cfg.Cloud != "bedrock":
		return errors.New(`profile is only for the cloud "bedrock"`)
	}
	return nil
}

func (cfg Config) variable(name string) string { return strings.TrimSpace(cfg.Getenv(name)) }

// regionName matches what can be part of a host's name.
var regionName = regexp.MustCompile(`^[a-z][a-z0-9-]{1,40}$`)

// Transport returns a transport of the plain API's requests, which reaches the cloud through next.
func (r *Route) Transport(next http.RoundTripper) http.RoundTripper { return transport{r, next} }
