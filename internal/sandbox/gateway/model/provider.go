package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

// anyModel stands in a provider's Models for every name that is not listed.
const anyModel = "*"

// A Provider is a server that speaks one API, and the operator's account there. Each API has a default provider, which has its ID as its name.
type Provider struct {
	Name string
	API  *API
	// URL is the base URL, with no slash at its end. Query is added to each call's, and is kept as a secret.
	URL, Query string

	Key       string   // the operator's, if there is one
	KeyVars   []string // the variables that can give Key; none if the provider needs no key
	KeyHeader string   // empty for the API's own
	Header    http.Header
	Cloud     string // "azure", "bedrock" or "vertex", if it is in one
	// Transport, if set, wraps the transport of its calls. It gets the plain API's request, and must return the plain API's reply.
	Transport func(next http.RoundTripper) http.RoundTripper

	Model  string            // for a chat that names none; empty for the CLI's choice
	Models map[string]string // the provider's names for those that a CLI asks for
	// ContextSizes has the tokens that its models take, by either name, and ContextSize those of the rest. Zero is unknown.
	ContextSizes map[string]int64
	ContextSize  int64

	Fallbacks     []string
	RetryTime     time.Duration // zero for the default
	AnswerTimeout time.Duration // likewise
	Tenants       []string      // who may use it besides the operator; nil or "*" is all
}

// SetURL sets URL and Query. Its error leaves out the text, which may have a secret.
func (p *Provider) SetURL(text string) error {
	text = strings.TrimSpace(text)
	switch u, err := url.Parse(text); {
	case err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("is not an http or https URL")
	case strings.ContainsAny(text, "# "):
		return errors.New("has a fragment or a space")
	}
	p.URL, p.Query, _ = strings.Cut(text, "?")
	p.URL = strings.TrimRight(p.URL, "/")
	return nil
}

// IsDefault reports whether p is its API's default provider.
func (p *Provider) IsDefault() bool { return p.Name == p.API.ID }

// official reports whether p is the API's maker or a cloud with its models, and not another server with that API.
func (p *Provider) official() bool { return p.URL == p.API.defaultURL || p.Transport != nil }

// title begins a sentence about p.
func (p *Provider) title() string {
	if p.IsDefault() {
		return p.API.name
	}
	return fmt.Sprintf("The provider %q", p.Name)
}

// Serves reports whether a tenant may use p.
func (p *Provider) Serves(tenantID string) bool {
	return p.Tenants == nil || tenantID == tenant.Operator || slices.Contains(p.Tenants, "*") || slices.Contains(p.Tenants, tenantID)
}

// KeyVariable returns the best known of the variables for p's key, or "" if it needs none.
func (p *Provider) KeyVariable() string {
	if len(p.KeyVars) == 0 {
		return ""
	}
	return p.KeyVars[len(p.KeyVars)-1]
}

// modelFor returns p's name for the model that a CLI asks for.
func (p *Provider) modelFor(asked string) string {
	return cmp.Or(p.Models[asked], p.Models[anyModel], asked)
}

// MappedModels returns the names that p maps, in order.
func (p *Provider) MappedModels() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Models)), func(name string) bool { return name == anyModel })
}

// endpointURL returns the URL of a path below p's, with p's query and then the given one.
func (p *Provider) endpointURL(endpoint, query string) string {
	return strings.TrimSuffix(p.URL+endpoint+"?"+strings.Trim(p.Query+"&"+query, "&"), "?")
}

// authorize adds p's headers to a request's, and the key if there is one.
func (p *Provider) authorize(header http.Header, key string) {
	maps.Copy(header, p.Header)
	switch name := cmp.Or(p.KeyHeader, p.API.keyHeader); {
	case key == "":
	case strings.EqualFold(name, "Authorization") && !strings.Contains(key, " "): // A key with a space names its own scheme.
		header.Set(name, "Bearer "+key)
	default:
		header.Set(name, key)
	}
}

// Providers are a server's providers, by name.
type Providers map[string]*Provider

// FromEnv returns the default providers, with the keys and base URLs of their variables.
func FromEnv(getenv func(string) string) (Providers, error) {
	all := make(Providers)
	for _, api := range apis {
		p := &Provider{Name: api.ID, API: api, KeyVars: api.keyVars}
		if err := p.SetURL(cmp.Or(strings.TrimSpace(getenv(api.urlVar)), api.defaultURL)); err != nil {
			return nil, fmt.Errorf("%s %w", api.urlVar, err)
		}
		for _, name := range api.keyVars {
			p.Key = cmp.Or(p.Key, strings.TrimSpace(getenv(name)))
		}
		all[p.Name] = p
	}
	return all, nil
}

// AllAt returns default providers that are all one server, such as the scripted model.
func AllAt(baseURL, key string) Providers {
	all := make(Providers)
	for _, api := range apis {
		all[api.ID] = &Provider{Name: api.ID, API: api, URL: baseURL, Key: key, KeyVars: api.keyVars}
	}
	all[OpenAI.ID].URL += "/v1"
	return all
}

// For returns the providers that a tenant may use, ordered by name.
func (all Providers) For(tenantID string) (list []*Provider) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name].Serves(tenantID) {
			list = append(list, all[name])
		}
	}
	return list
}

// Find returns a provider that a tenant may use.
func (all Providers) Find(tenantID, name string) (*Provider, error) {
	p := all[name]
	if p != nil && p.Serves(tenantID) {
		return p, nil
	}
	var names []string
	for _, p := range all.For(tenantID) {
		names = append(names, p.Name)
	}
	choices := cmp.Or(strings.Join(names, ", "), "none")
	if p != nil {
		return nil, fault.Forbidden.New("provider_not_allowed", "This tenant may not use the provider %q. It may use: %s.", name, choices)
	}
	return nil, fault.Invalid.New("unknown_provider", "The server has no provider %.80q. Choose one of: %s.", name, choices)
}

// Keys are model keys other than the operator's, by the name of the provider that each was given for.
type Keys map[string]string

// TakeKeys removes the default providers' keys from env, which is bound for a sandbox, and returns them.
func TakeKeys(env map[string]string) Keys {
	keys := make(Keys)
	for _, api := range apis {
		for _, name := range api.keyVars {
			keys[api.ID] = cmp.Or(keys[api.ID], strings.TrimSpace(env[name]))
			delete(env, name)
		}
	}
	return keys
}

// A Caller is who makes a call: a tenant, with the keys that it has brought.
type Caller struct {
	Tenant string
	// OwnKeys come before the operator's, and SpareKeys after.
	OwnKeys, SpareKeys Keys
}

func (c Caller) keyFor(p *Provider) string {
	return cmp.Or(c.OwnKeys[p.Name], p.Key, c.SpareKeys[p.Name])
}

// CheckKey returns an error that names the variable to set, if p needs a key and c has none for it.
func (c Caller) CheckKey(p *Provider) error {
	if len(p.KeyVars) > 0 && c.keyFor(p) == "" {
		return fault.Unconfigured.New("missing_api_key", "Missing required environment variable: %s", strings.Join(p.KeyVars, " or "))
	}
	return nil
}
