package account

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
)

// CheckTokens refuses more work for a chat that has reached a limit on tokens, or whose tenant has.
func (s *Service) CheckTokens(ctx context.Context, chatKey string) error {
	limits, err1 := s.Limits(ctx)
	chat, today, err2 := s.cfg.DB.TokensUsed(ctx, chatKey)
	switch err := cmp.Or(err1, err2); {
	case err != nil:
		return err
	case limits.ChatTokens > 0 && chat >= limits.ChatTokens:
		return fault.Forbidden.New("token_limit", "This chat has used %d tokens, and its limit is %d.", chat, limits.ChatTokens)
	case limits.DailyTokens > 0 && today >= limits.DailyTokens:
		return fault.Forbidden.New("token_limit", "This tenant has reached its limit of %d tokens a day. It starts again at 00:00 UTC.", limits.DailyTokens)
	}
	return nil
}

// AddTokens counts a chat's call to a model.
func (s *Service) AddTokens(ctx context.Context, chatKey string, provider *model.Provider, used model.Tokens) {
	s.cfg.Metrics.Tokens(provider.ID, used.Input, used.Output)
	s.add(ctx, chatKey, db.Usage{ModelCalls: 1, InputTokens: used.Input, OutputTokens: used.Output})
}

// AddTurn counts a turn. firstText is zero if it had no text.
func (s *Service) AddTurn(ctx context.Context, failed bool, firstText time.Duration) {
	u := db.Usage{Turns: 1}
	if failed {
		u.FailedTurns = 1
	}
	if firstText > 0 {
		u.TextTurns, u.FirstTextMs = 1, firstText.Milliseconds()
	}
	s.add(ctx, "", u)
}

func (s *Service) add(ctx context.Context, chatKey string, u db.Usage) {
	if err := s.cfg.DB.AddUsage(context.WithoutCancel(ctx), chatKey, u); err != nil {
		slog.Error("cannot store usage", "tenant", tenant.Of(ctx), "input_tokens", u.InputTokens, "output_tokens", u.OutputTokens, "error", err)
	}
}

// Usage returns the daily usage between two times, for one tenant or, with "", for all.
func (s *Service) Usage(ctx context.Context, tenantID string, from, to time.Time) ([]db.Usage, error) {
	return s.cfg.DB.Usages(ctx, tenantID, db.Day(from), db.Day(to))
}
