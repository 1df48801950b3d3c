package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/server/config"
)

// The bounds of a context size, in tokens.
const (
	minContext = 1024
	maxContext = 100_000_000
)

// readProviders returns the default providers and those of berth.toml. With the URL of the scripted model, that is each default one.
func (cfg Config) readProviders(scriptedURL string) (all model.Providers, err error) {
	if scriptedURL != "" {
		all = model.AllAt(scriptedURL, "none")
	} else if all, err = model.FromEnv(cfg.Getenv); err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(cfg.File.Providers))
	for _, name := range names {
		table, p := cfg.File.Providers[name], all[name]
		if p == nil {
			p = &model.Provider{Name: name, API: model.APIByID(table.API)}
			all[name] = p
		}
		err := checkAPI(p, table.API)
		if err == nil && (scriptedURL == "" || !p.IsDefault()) {
			err = cfg.readConnection(p, table)
		}
		if err = cmp.Or(err, readUse(p, table)); err == nil {
			err = cfg.readCloud(p, table)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: providers.%s: %w", cfg.File.Path, name, err)
		}
	}
	for _, name := range names {
		if err := checkFallbacks(all, all[name]); err != nil {
			return nil, fmt.Errorf("%s: providers.%s: fallbacks: %w", cfg.File.Path, name, err)
		}
	}
	return all, nil
}

func checkAPI(p *model.Provider, api string) error {
	switch {
	case p.API == nil:
		return fmt.Errorf(`api must be "openai", "anthropic" or "google", not %q`, api)
	case api != "" && api != p.API.ID:
		return fmt.Errorf("this is the default provider of the API %q, so api cannot be %q; choose another name", p.API.ID, api)
	}
	return nil
}

// readConnection sets how p is reached: its URL, key and headers.
func (cfg Config) readConnection(p *model.Provider, table config.Provider) (err error) {
	if table.URL != "" || p.URL == "" && table.Cloud == "" {
		if err := p.SetURL(table.URL); err != nil {
			return fmt.Errorf("url %w", err)
		}
		if u, _ := url.Parse(p.URL); u.User != nil {
			return errors.New("url has a user or a password, which would not be sent; use key_env or headers_env")
		}
	}
	if table.KeyEnv != "" {
		if !config.IsVariableName(table.KeyEnv) { // It may be the key itself, so it is not shown.
			return errors.New("key_env must be the name of the variable that holds the key")
		}
		p.Key, p.KeyVars = cfg.variable(table.KeyEnv), []string{table.KeyEnv}
	}
	if p.KeyHeader = table.KeyHeader; p.KeyHeader != "" && !isSettable(p.KeyHeader) {
		return fmt.Errorf("key_header cannot be %q", p.KeyHeader)
	}
	p.Header, err = cfg.readHeaders(table)
	return err
}

func (cfg Config) readHeaders(table config.Provider) (http.Header, error) {
	values := make(map[string]string)
	maps.Copy(values, table.Headers)
	for name, variable := range table.HeadersEnv {
		if !config.IsVariableName(variable) {
			return nil, fmt.Errorf("headers_env must give the name of the variable that holds the value of %q", name)
		}
		if values[name] = cfg.variable(variable); values[name] == "" {
			return nil, fmt.Errorf("headers_env: the variable %s is not set: export it, or put it in a .env beside this file", variable)
		}
	}
	header := make(http.Header)
	for name, value := range values {
		switch {
		case !isSettable(name):
			return nil, fmt.Errorf("%q is not a header that can be set", name)
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("the value of the header %s must be one line", name)
		}
		header.Set(name, value)
	}
	return header, nil
}

// isSettable reports whether a name is that of a header which the transport leaves to its caller.
func isSettable(header string) bool {
	own := []string{"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Host", "Transfer-Encoding"}
	return httpguts.ValidHeaderFieldName(header) && !slices.Contains(own, http.CanonicalHeaderKey(header))
}

// readUse sets what p is used for: its models, fallbacks and tenants.
func readUse(p *model.Provider, table config.Provider) error {
	p.Model, p.Models, p.ContextSize, p.ContextSizes = table.Model, table.Models, table.ContextSize, table.ContextSizes
	p.Fallbacks, p.RetryTime, p.AnswerTimeout = table.Fallbacks, table.RetryTime.Duration, table.AnswerTimeout.Duration
	if table.Tenants != nil {
		p.Tenants = append([]string{}, *table.Tenants...)
	}
	for _, name := range append(slices.Collect(maps.Values(p.Models)), cmp.Or(p.Model, "default")) {
		if name == "" || len(name) > 200 || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("a model's name must have 1 to 200 bytes, and no control character: %.40q", name)
		}
	}
	for _, size := range append(slices.Collect(maps.Values(p.ContextSizes)), cmp.Or(p.ContextSize, minContext)) {
		if size < minContext || size > maxContext {
			return fmt.Errorf("a context size must be from %d to %d tokens, not %d", minContext, maxContext, size)
		}
	}
	return nil
}

func checkFallbacks(all model.Providers, p *model.Provider) error {
	for _, name := range p.Fallbacks {
		switch other := all[name]; {
		case other == nil:
			return fmt.Errorf("there is no provider %q; the providers are %s", name, strings.Join(slices.Sorted(maps.Keys(all)), ", "))
		case other == p:
			return errors.New("a provider cannot fall back to itself")
		case other.API != p.API:
			return fmt.Errorf("%q has the API %q, and cannot take a call of the API %q", name, other.API.ID, p.API.ID)
		}
	}
	return nil
}

// keyless returns the providers that need a key which the operator has not set.
func keyless(all model.Providers) []*model.Provider {
	return slices.DeleteFunc(all.For(tenant.Operator), func(p *model.Provider) bool { return model.Caller{}.CheckKey(p) == nil })
}

func warnOfMissingKeys(all model.Providers) {
	missing := keyless(all)
	for _, p := range missing {
		if !p.IsDefault() {
			slog.Warn("a provider has no key, so only tenants with their own can use it", "provider", p.Name, "variable", p.KeyVariable())
		}
	}
	if len(missing) == len(all) {
		slog.Warn("there is no model key, so only tenants with their own can take a turn: set OPENAI_API_KEY, GEMINI_API_KEY or ANTHROPIC_API_KEY, or try --scripted")
	}
}

// ModelChecks returns a check for each provider, which makes one tiny call to it.
func ModelChecks(cfg Config) []Check {
	all, err := cfg.readProviders("")
	if err != nil {
		return []Check{failedCheck("Providers", err)}
	}
	var checks []Check
	for _, name := range slices.Sorted(maps.Keys(all)) {
		p := all[name]
		unused := p.IsDefault() && cfg.File.Providers[name].KeyEnv == "" && model.Caller{}.CheckKey(p) != nil
		checks = append(checks, Check{Name: name, Optional: unused || p.IsDefault() && cfg.Scripted, Run: func(ctx context.Context) (string, error) {
			switch {
			case p.IsDefault() && cfg.Scripted:
				return "", errors.New("not called, since the scripted model stands in for it")
			case model.Caller{}.CheckKey(p) != nil:
				return "", fmt.Errorf("not called, since it has no key: set %s, here or in a .env beside berth.toml", p.KeyVariable())
			}
			client := model.NewClient(all)
			defer client.Close()
			return client.Probe(ctx, p, cmp.Or(p.Model, cfg.agentModel(p)))
		}})
	}
	return checks
}

// agentModel returns the first model that an agent names for a provider, or "".
func (cfg Config) agentModel(p *model.Provider) string {
	cliAPIs := make(map[string]*model.API)
	drivers, _ := cfg.File.Drivers(builtIn) // Another check reports a CLI that is not valid.
	for _, d := range drivers {
		cliAPIs[d.Info().Name] = d.Info().API
	}
	for _, name := range cfg.File.AgentNames() {
		a := cfg.File.Agents[name]
		if a.Model != "" && (a.Provider == p.Name || a.Provider == "" && p.IsDefault() && cliAPIs[string(a.CLI)] == p.API) {
			return a.Model
		}
	}
	return ""
}
