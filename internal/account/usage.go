package account

import (
	"context"
	"log/slog"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/tenant"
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

// AddTurn counts a turn. firstText is zero if it had no text.
func (s *Service) AddTurn(ctx context.Context, by db.Spender, failed bool, firstText time.Duration) {
	u := db.Usage{UsageKey: db.UsageKey{Day: db.Day(db.Now()), Spender: by}, Turns: 1}
	if failed {
		u.FailedTurns = 1
	}
	if firstText > 0 {
		u.TextTurns, u.FirstTextMs = 1, firstText.Milliseconds()
	}
	if err := s.cfg.DB.AddUsage(context.WithoutCancel(ctx), u); err != nil {
		slog.Error("cannot count a turn", "tenant", tenant.Of(ctx), "error", err)
	}
}

// Usage returns the usage that a query selects, with this node's live time up to now.
func (s *Service) Usage(ctx context.Context, q db.UsageQuery) ([]db.Usage, error) {
	if q.After == nil {
		s.Live.Flush(ctx, q.Only.Tenant)
	}
	return s.cfg.DB.Usages(ctx, q)
}
