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

// bodies counts the bytes of large request bodies in memory, by chat and by tenant.
type bodies struct {
	mu       sync.Mutex
	reserved map[budget]int64
}

// A budget is the limit on those bytes for one chat or one tenant.
type budget struct {
	of, id string
	limit  int64
}

// ReserveBody reserves n bytes of request body for the tenant of ctx and, if chatKey is set, for that chat. A negative n releases them.
func (s *Service) ReserveBody(ctx context.Context, chatKey string, n int64) error {
	budgets := []budget{{"tenant", tenant.Of(ctx), maxTenantBodies}}
	if chatKey != "" {
		budgets = append(budgets, budget{"chat", chatKey, maxChatBodies})
	}
	s.bodies.mu.Lock()
	defer s.bodies.mu.Unlock()
	reserved := s.bodies.reserved
	for _, b := range budgets {
		if reserved[b]+n > b.limit {
			return fault.Busy.New("rate_limit", "Large requests of this %s are at their limit of %d MiB at once.", b.of, b.limit>>20)
		}
	}
	for _, b := range budgets {
		if reserved[b] += n; reserved[b] == 0 {
			delete(reserved, b)
		}
	}
	return nil
}
