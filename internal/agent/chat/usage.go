package chat

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/storage/db"
)

// maxListedCalls is how many of a turn's model calls are listed. All are counted.
const maxListedCalls = 10_000

// Spender says for whom the chat's work is done.
func (c Chat) Spender() db.Spender {
	return db.Spender{Chat: c.ID, User: c.Settings.User, Agent: c.Settings.Agent}
}

func (c Chat) payer() account.Payer {
	return account.Payer{ChatKey: c.Key, Spender: c.Spender(), Budget: c.Settings.Budget.Within(c.Settings.AgentBudget)}
}

// Usage returns the sum of the chat's own model calls, those of undone turns included.
func (c Chat) Usage() event.Usage {
	u := account.UsageOf(c.Spend)
	if c.Tokens > c.Spend.Tokens() { // Some calls were made before each had a record.
		u.CostUSD = nil
	}
	return u
}

func (t *turn) usage() event.Usage { return account.UsageOf(t.meter.Spent()) }

// ModelCalls returns a turn's first calls to models, in the order in which they began.
func (s *Service) ModelCalls(ctx context.Context, turn db.Turn) ([]db.ModelCall, error) {
	return s.cfg.DB.ModelCalls(ctx, turn, maxListedCalls)
}

// TurnUsage returns the sum of a turn's calls that have ended. It is nil for a turn whose calls are not this chat's, or were not recorded.
func (s *Service) TurnUsage(ctx context.Context, turn db.Turn) (*event.Usage, error) {
	if !turn.Metered {
		return nil, nil
	}
	spent, err := s.cfg.DB.TurnSpend(ctx, turn)
	return new(account.UsageOf(spent)), err
}

// checkModel refuses a model that the tenant of ctx may not use.
func (s *Service) checkModel(ctx context.Context, name string) error {
	limits, err := s.cfg.Accounts.Limits(ctx)
	if err != nil {
		return err
	}
	return limits.CheckChatModel(name)
}
