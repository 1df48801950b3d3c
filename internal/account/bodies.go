package account

import (
	"context"
	"sync"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

// How many bytes of large request bodies may be in memory at once.
const (
	maxChatBodies   = 128 << 20
	maxTenantBodies = 512 << 20
)

// bodies counts those bytes, by chat and by tenant.
type bodies struct {
	mu   sync.Mutex
	held map[budget]int64
}

// A budget is one chat's or one tenant's.
type budget struct {
	of, id string
	limit  int64
}

// HoldBody counts n more bytes for the tenant of ctx and, for a chat's page, that chat. A negative n gives them back.
func (s *Service) HoldBody(ctx context.Context, chatKey string, n int64) error {
	budgets := []budget{{"tenant", tenant.Of(ctx), maxTenantBodies}}
	if chatKey != "" {
		budgets = append(budgets, budget{"chat", chatKey, maxChatBodies})
	}
	s.bodies.mu.Lock()
	defer s.bodies.mu.Unlock()
	held := s.bodies.held
	for _, b := range budgets {
		if held[b]+n > b.limit {
			return fault.Busy.New("rate_limit", "Large requests of this %s are at their limit of %d MiB at once.", b.of, b.limit>>20)
		}
	}
	for _, b := range budgets {
		if held[b] += n; held[b] == 0 {
			delete(held, b)
		}
	}
	return nil
}
