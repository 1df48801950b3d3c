package native

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

type providerList struct {
	Providers []berth.Provider `json:"providers"`
}

func (s *server) providerRoutes() []route {
	return []route{
		{pattern: "GET /v1/providers", id: "listProviders", summary: "List the model providers that the tenant may use", handler: s.listProviders, reply: providerList{}},
	}
}

func (s *server) listProviders(w http.ResponseWriter, r *http.Request) error {
	clis := s.Chats.CLIs()
	caller, err := clis.Caller(r.Context())
	if err != nil {
		return err
	}
	all := clis.Gateway.Providers()
	defaults := make(map[*model.Provider]bool)
	for _, cli := range clis.Names() {
		if p, err := clis.Provider(r.Context(), cli, ""); err == nil {
			defaults[p] = true
		}
	}
	return api.Reply(w, providerList{Providers: api.Each(all.For(caller.Tenant), func(p *model.Provider) berth.Provider {
		return berth.Provider{
			Name: p.Name, API: p.API.ID, CLI: berth.CLI(clis.Speaking(p.API)), Default: defaults[p], Key: whoseKey(caller, p),
			Model: p.Model, Models: append([]string{}, p.MappedModels()...), ContextSize: p.ContextSize,
			Fallbacks: slices.DeleteFunc(append([]string{}, p.Fallbacks...), func(name string) bool { return !all[name].Serves(caller.Tenant) }),
		}
	})}, nil)
}

func whoseKey(caller model.Caller, p *model.Provider) string {
	switch {
	case caller.OwnKeys[p.Name] != "":
		return "own"
	case caller.CheckKey(p) != nil:
		return "missing"
	case p.Key != "" || p.Transport != nil:
		return "server"
	}
	return "none"
}

// patchedKeys returns the model keys of a tenant's patch. The key of a provider that is gone can still be removed.
func (s *server) patchedKeys(tenantID string, patch berth.TenantPatch, has []string) (model.Keys, error) {
	keys := make(model.Keys)
	for name, key := range patch.ModelKeys {
		if keys[name] = strings.TrimSpace(key); len(key) > 8192 || !httpguts.ValidHeaderFieldValue(keys[name]) {
			return nil, fault.BadRequest("model_keys: the key for %.80s must be one line of at most 8,192 bytes.", name)
		}
		if _, err := s.Chats.CLIs().FindProvider(tenantID, "", name); err != nil && (keys[name] != "" || !slices.Contains(has, name)) {
			return nil, fault.BadRequest("model_keys: %v", err)
		}
	}
	return keys, nil
}

// patchedProviders returns the choices of a tenant's patch.
func (s *server) patchedProviders(tenantID string, patch berth.TenantPatch) (account.Providers, error) {
	clis, chosen := s.Chats.CLIs(), make(account.Providers)
	for cli, name := range patch.CLIProviders {
		if removes := cli != account.AnyCLI && strings.TrimSpace(name) == ""; !clis.Has(cli) && !removes { // The CLI may have left berth.toml.
			return nil, fault.Invalid.New("unknown_cli", "cli_providers: there is no CLI %.40q. Choose one of: %s.", cli, strings.Join(clis.Names(), ", "))
		}
		chosen[cli] = strings.TrimSpace(name)
	}
	if patch.Provider != nil {
		chosen[account.AnyCLI] = strings.TrimSpace(*patch.Provider)
	}
	for cli, name := range chosen {
		if _, err := clis.FindProvider(tenantID, cli, name); err != nil && name != "" {
			return nil, err
		}
	}
	return chosen, nil
}

// wireProviders splits a tenant's choices into its provider and those by CLI.
func wireProviders(chosen account.Providers) (provider string, byCLI map[string]string) {
	byCLI = maps.Clone(chosen)
	delete(byCLI, account.AnyCLI)
	return chosen[account.AnyCLI], byCLI
}
