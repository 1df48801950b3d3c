package catalog

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// Speaking returns the first CLI that speaks an API, or "".
func (c CLIs) Speaking(api *model.API) string {
	if i := slices.IndexFunc(c.Drivers, func(d driver.Driver) bool { return d.Info().API == api }); i >= 0 {
		return c.Drivers[i].Info().Name
	}
	return ""
}

// FindProvider returns a provider that a tenant may use, and that fits cli unless that is "".
func (c CLIs) FindProvider(tenantID, cli, name string) (*model.Provider, error) {
	p, err := c.Gateway.Providers().Find(tenantID, name)
	if err != nil || cli == "" {
		return p, err
	}
	if api := c.Driver(cli).Info().API; api != p.API && c.Has(cli) {
		return nil, fault.Invalid.New("provider_mismatch", "The provider %q has the API %q, and does not fit the CLI %s, which speaks %q.", name, p.API.ID, cli, api.ID)
	}
	return p, nil
}

// Provider returns that of a chat of the tenant's with a CLI: the one that the chat names, else the tenant's
// choice for that CLI, else the tenant's choice if it fits, else the default one of the CLI's API.
func (c CLIs) Provider(ctx context.Context, cli, named string) (*model.Provider, error) {
	if !c.Has(cli) {
		return nil, absent(cli).refusal()
	}
	id := tenant.Of(ctx)
	if named != "" {
		return c.FindProvider(id, cli, named)
	}
	chosen, err := c.Accounts.Providers(ctx, id)
	if err != nil {
		return nil, err
	}
	api := c.Driver(cli).Info().API
	if general := c.Gateway.Providers()[chosen[account.AnyCLI]]; general != nil && general.API != api {
		delete(chosen, account.AnyCLI) // One that has left berth.toml stays, and is refused: it may have been this CLI's.
	}
	return c.FindProvider(id, cli, cmp.Or(chosen[cli], chosen[account.AnyCLI], api.ID))
}

// Caller returns the tenant of ctx with its own keys.
func (c CLIs) Caller(ctx context.Context) (model.Caller, error) {
	keys, err := c.Accounts.ModelKeys(ctx)
	return model.Caller{Tenant: tenant.Of(ctx), OwnKeys: keys}, err
}

// MissingKey returns the variable that would give the tenant's chats with a CLI the key that they lack, or "".
// It fails if they have no provider.
func (c CLIs) MissingKey(ctx context.Context, cli string) (variable string, _ error) {
	p, err := c.Provider(ctx, cli, "")
	if err != nil {
		return "", err
	}
	if caller, err := c.Caller(ctx); err != nil || caller.CheckKey(p) != nil {
		return p.KeyVariable(), err
	}
	return "", nil
}

// ofProvider returns the CLI that fits the named provider, or else the tenant's; or "" if there is neither.
func (c CLIs) ofProvider(ctx context.Context, named string) (string, error) {
	chosen, err := c.Accounts.Providers(ctx, tenant.Of(ctx))
	if named = cmp.Or(named, chosen[account.AnyCLI]); named == "" || err != nil {
		return "", err
	}
	p, err := c.FindProvider(tenant.Of(ctx), "", named)
	if err != nil {
		return "", err
	}
	return c.Speaking(p.API), nil
}
