package chat

import (
	"cmp"
	"context"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// A modelAccess says where a chat's model calls go, and with which keys.
type modelAccess struct {
	provider string
	caller   model.Caller
	target   model.Target
}

// modelAccess returns c's, as things stand. It fails if c has no provider, or no key for it. spare has the keys of a message.
func (s *Service) modelAccess(ctx context.Context, c Chat, spare model.Keys) (modelAccess, error) {
	p, err := s.clis.Provider(ctx, c.CLI, c.Settings.Provider)
	if err != nil {
		return modelAccess{}, err
	}
	caller, err := s.clis.Caller(ctx)
	caller.SpareKeys = spare
	if err = cmp.Or(err, caller.CheckKey(p)); err != nil {
		return modelAccess{}, err
	}
	return modelAccess{p.Name, caller, s.cfg.Gateway.Target(ctx, p, c.Settings.Model)}, nil
}

// checkProvider refuses a provider that a tenant may not use, or that does not fit cli. Either name may be empty.
func (s *Service) checkProvider(tenantID, cli, provider string) (err error) {
	if provider != "" {
		_, err = s.clis.FindProvider(tenantID, cli, provider)
	}
	return err
}
