package account

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/storage/db"
)

// UsageOf returns a sum as clients see it. It has a cost only if that covers every token.
func UsageOf(s db.Spend) event.Usage {
	u := event.Usage{
		InputTokens: s.Input, OutputTokens: s.Output, CachedInputTokens: s.CacheRead, CacheWriteTokens: s.CacheWrite, ReasoningTokens: s.Reasoning,
		Estimated: s.EstimatedCalls > 0,
	}
	if s.PricedCalls > 0 && s.PricedTokens == s.Tokens() {
		u.CostUSD = new(s.Cost.Dollars())
	}
	return u
}

// Usage returns the usage that a query selects, with this node's live time up to now.
func (s *Service) Usage(ctx context.Context, q db.UsageQuery) ([]db.Usage, error) {
	if q.After == nil {
		s.Live.Flush(ctx, q.Only.Tenant)
	}
	return s.cfg.DB.Usages(ctx, q)
}
