package account

import (
	"context"
	"strings"
	"sync"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/tenant"
)

// How many bytes of large request bodies may be in memory at once.
const (
	maxChatBodies   = 128 << 20
	maxTenantBodies = 512 << 20
)

// bodies counts those bytes, by chat and by tenant.
type bodies struct {
	mu   sync.Mutex
	held map[string]int64
}

// HoldBody counts n more bytes for the tenant of ctx and, for a chat's page, that chat. A negative n gives them back.
func (s *Service) HoldBody(ctx context.Context, chatKey string, n int64) error {
	b, names := &s.bodies, []string{"tenant " + tenant.Of(ctx)}
	b.mu.Lock()
	defer b.mu.Unlock()
	if chatKey != "" {
		names = append(names, "chat "+chatKey)
	}
	for i, name := range names {
		if limit := []int64{maxTenantBodies, maxChatBodies}[i]; b.held[name]+n > limit {
			return fault.Busy.New("rate_limit", "Large requests of this %s are at their limit of %d MiB at once.", strings.Fields(name)[0], limit>>20)
		}
	}
	for _, name := range names {
		if b.held[name] += n; b.held[name] == 0 {
			delete(b.held, name)
		}
	}
	return nil
}
