package main

import (
	"errors"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/store"
)

func (s *server) openAccounts(opts options, db *store.DB, m *metrics.Metrics) (_ *account.Service, err error) {
	secret := sharedSecret()
	if secret == "" {
		secret, err = s.dir.EnsureSealingSecret()
	} else if len(secret) < 16 {
		err = errors.New("BERTH_SECRET must have at least 16 characters: openssl rand -hex 32 makes one")
	}
	return account.New(account.Config{
		DB: db, Node: s.node, Metrics: m, AdminKey: s.token, Secret: secret, ChatRate: opts.chatRate,
		Defaults: account.Limits{DailyTokens: opts.tenantTokens, ChatTokens: opts.chatTokens, Live: opts.tenantLive, Rate: opts.tenantRate},
	}), err
}
