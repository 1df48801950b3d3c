package account

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// AnyCLI is the key in [Providers] of the provider that is for whichever CLI it fits.
const AnyCLI = ""

// Providers are the names of those that a tenant has chosen for its chats, by CLI.
type Providers map[string]string

// Providers returns those that a tenant has chosen.
func (s *Service) Providers(ctx context.Context, id string) (Providers, error) {
	return s.cfg.DB.TenantProviders(ctx, id)
}

// SetProviders changes those of a tenant's choices that are given. An empty name is removed.
func (s *Service) SetProviders(ctx context.Context, id string, given Providers) error {
	if len(given) == 0 {
		return nil
	}
	var changes []string
	for cli, name := range given {
		changes = append(changes, strings.TrimSpace(fmt.Sprintf("%s provider %s", cli, cmp.Or(name, "removed"))))
	}
	slices.Sort(changes)
	return s.cfg.DB.SetTenantProviders(ctx, id, given, entry(ctx, id, "tenant.updated", id, strings.Join(changes, "; ")))
}
