package main

import (
	"context"
	"errors"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/store"
)

// sealingSecret returns what seals the secrets in the database.
func (s *server) sealingSecret() (string, error) {
	switch secret := sharedSecret(); {
	case secret == "":
		return s.dir.EnsureSealingSecret()
	case len(secret) < 16:
		return "", errors.New("BERTH_SECRET must have at least 16 characters: openssl rand -hex 32 makes one")
	default:
		return secret, nil
	}
}

func (s *server) openAccounts(ctx context.Context, opts options, db *store.DB, m *metrics.Metrics, secret string) (_ *account.Service, err error) {
	if opts.temporary { // A command that is given a tenant's key acts for that tenant, on its own server too.
		isTenants, err := account.IsTenantsKey(ctx, db, s.token)
		if isTenants {
			s.token, err = s.dir.EnsureToken()
		}
		if err != nil {
			return nil, err
		}
	}
	return account.New(account.Config{
		DB: db, Node: s.node, Metrics: m, AdminKey: s.token, Secret: secret, ChatRate: opts.chatRate,
		Defaults: account.Limits{DailyTokens: opts.tenantTokens, ChatTokens: opts.chatTokens, Live: opts.tenantLive, Rate: opts.tenantRate},
	}), nil
}
