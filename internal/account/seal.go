package account

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/tenant"
)

// ModelKeys returns the own keys of the tenant of ctx.
func (s *Service) ModelKeys(ctx context.Context) (gateway.Keys, error) {
	id := tenant.Of(ctx)
	sealed, err := s.cfg.DB.ModelKeys(ctx, id)
	keys := make(gateway.Keys, len(sealed))
	for provider, text := range sealed {
		raw, _ := base64.StdEncoding.DecodeString(text)
		key, err := s.cipher().Open(nil, nil, raw, []byte(id+" "+provider))
		if err != nil { // To go on with the operator's key would bill the wrong party.
			return nil, fault.Unconfigured.New("model_key_unreadable",
				"This tenant's %s key was stored under another BERTH_SECRET than the server has. Set the key again.", provider)
		}
		keys[gateway.ProviderByID(provider)] = string(key)
	}
	return keys, err
}

// seal binds a key to its place, so that it opens in no other row.
func (s *Service) seal(tenantID, provider, key string) string {
	return base64.StdEncoding.EncodeToString(s.cipher().Seal(nil, nil, []byte(key), []byte(tenantID+" "+provider)))
}

// cipher cannot fail, since its sizes are fixed.
func (s *Service) cipher() cipher.AEAD {
	key, _ := hkdf.Key(sha256.New, []byte(s.cfg.Secret), nil, "berth model keys", 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
