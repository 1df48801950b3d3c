package account

import (
	"context"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/seal"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// ModelKeys returns the decrypted model keys that the tenant of ctx has set.
func (s *Service) ModelKeys(ctx context.Context) (model.Keys, error) {
	id := tenant.Of(ctx)
	sealed, err := s.cfg.DB.ModelKeys(ctx, id)
	keys := make(model.Keys, len(sealed))
	for provider, text := range sealed {
		key, err := s.sealingKey().Open(text, id+" "+provider)
		if err != nil { // Falling back to the operator's key would bill the wrong party.
			return nil, fault.Unconfigured.New("model_key_unreadable",
				"This tenant's %s key was stored under another BERTH_SECRET than the server has. Set the key again.", provider)
		}
		keys[provider] = string(key)
	}
	return keys, err
}

func (s *Service) seal(tenantID, provider, key string) string {
	return s.sealingKey().Seal([]byte(key), tenantID+" "+provider)
}

func (s *Service) sealingKey() seal.Key { return seal.NewKey(s.cfg.Secret, "berth model keys") }
