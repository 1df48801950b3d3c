package account

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
)

// The bounds of the limits themselves.
const (
	maxBudget = 1e9
	maxModels = 1000
)

// A Budget is in dollars, and zero is no limit. It is stored as JSON.
type Budget struct {
	TurnUSD        float64 `json:"turn_usd,omitempty"`
	ChatUSD        float64 `json:"chat_usd,omitempty"`
	UserDailyUSD   float64 `json:"user_daily_usd,omitempty"` // for all the chats of a chat's user
	UserMonthlyUSD float64 `json:"user_monthly_usd,omitempty"`
}

// Within returns the lower of each limit in two budgets.
func (b Budget) Within(other Budget) Budget {
	lower := func(x, y float64) float64 { return min(cmp.Or(x, y), cmp.Or(y, x)) }
	return Budget{
		lower(b.TurnUSD, other.TurnUSD), lower(b.ChatUSD, other.ChatUSD),
		lower(b.UserDailyUSD, other.UserDailyUSD), lower(b.UserMonthlyUSD, other.UserMonthlyUSD),
	}
}

// Check refuses a limit that is no amount of money.
func (b Budget) Check() error {
	return checkDollars(b.TurnUSD, b.ChatUSD, b.UserDailyUSD, b.UserMonthlyUSD)
}

// Check refuses limits that could not be applied.
func (l Limits) Check() error {
	if len(l.Models) > maxModels || slices.ContainsFunc(l.Models, func(name string) bool { return name == "" || len(name) > 200 }) {
		return fault.BadRequest("A list of models has at most %d names, each of 1 to 200 bytes.", maxModels)
	}
	return cmp.Or(l.Budget.Check(), checkDollars(l.DailyUSD, l.MonthlyUSD))
}

func checkDollars(limits ...float64) error {
	for _, limit := range limits {
		if !(limit >= 0 && limit <= maxBudget) { // NaN fails too.
			return fault.BadRequest("A budget is from 0, for no limit, to 1,000,000,000 dollars, not %v.", limit)
		}
	}
	return nil
}

// CheckChatModel refuses a chat's model that the limits do not list. A CLI's own choice passes, and so does a word of a listed
// name, such as "haiku", which may be the CLI's alias for it. Each call is checked in any case.
func (l Limits) CheckChatModel(name string) error {
	if name == "" || slices.ContainsFunc(l.Models, func(pattern string) bool { return strings.Contains(pattern+"-", "-"+name+"-") }) {
		return nil
	}
	return l.checkModel(name)
}

func (l Limits) checkModel(name string) error {
	if len(l.Models) == 0 || slices.ContainsFunc(l.Models, func(pattern string) bool { return matches(pattern, name) }) {
		return nil
	}
	return fault.Forbidden.New("model_not_allowed", "This tenant may not use the model %q. Its models, by their full names, are: %s.", name, strings.Join(l.Models, ", "))
}

// matches reports whether a name fits a pattern, in which * stands for any text. path.Match would stop at a slash, which names may have.
func matches(pattern, name string) bool {
	if !strings.Contains(pattern, "*") {
		return pattern == name
	}
	found, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", name)
	return found
}

// A Payer is a chat, as its limits and its records of usage need it.
type Payer struct {
	ChatKey string
	db.Spender
	Budget Budget // holds beside the tenant's limits
}

// CheckTurn refuses a turn on a model that is not allowed, or of a chat that has reached a limit, or whose user or tenant has.
func (s *Service) CheckTurn(ctx context.Context, p Payer, modelName string) error {
	return s.check(ctx, p, 0, model.Record{Asked: modelName})
}

// check refuses a call, of a turn that has cost so much already. A call with no provider stands for one that is still to come.
func (s *Service) check(ctx context.Context, p Payer, turn db.Cost, call model.Record) error {
	limits, err := s.Limits(ctx)
	checkModel := limits.checkModel
	if call.Provider == "" {
		checkModel = limits.CheckChatModel
	}
	if err = cmp.Or(err, checkModel(call.Asked)); err != nil {
		return err
	}
	budget, user := p.Budget.Within(limits.Budget), p.User
	if user == "" || budget.UserDailyUSD+budget.UserMonthlyUSD == 0 {
		user, budget.UserDailyUSD, budget.UserMonthlyUSD = "", 0, 0
	}
	used, err := s.cfg.DB.Totals(ctx, p.ChatKey, user)
	switch {
	case err != nil:
		return err
	case limits.ChatTokens > 0 && used.ChatTokens >= limits.ChatTokens:
		return fault.Forbidden.New("token_limit", "This chat has used %d tokens, and its limit is %d.", used.ChatTokens, limits.ChatTokens)
	case limits.DailyTokens > 0 && used.DayTokens >= limits.DailyTokens:
		return fault.Forbidden.New("token_limit", "This tenant has reached its limit of %d tokens a day.%s", limits.DailyTokens, nextDay)
	}
	for _, b := range []struct {
		limit       float64
		spent       db.Cost
		who, period string
	}{
		{limits.MonthlyUSD, used.Month, "tenant", " a month." + nextMonth},
		{budget.UserMonthlyUSD, used.UserMonth, "user", " a month." + nextMonth},
		{budget.ChatUSD, used.Chat, "chat", "."},
		{limits.DailyUSD, used.Day, "tenant", " a day." + nextDay},
		{budget.UserDailyUSD, used.UserDay, "user", " a day." + nextDay},
		{budget.TurnUSD, turn, "turn", "."},
	} {
		if b.limit == 0 {
			continue
		}
		if b.spent.Dollars() >= b.limit {
			return fault.Forbidden.New("budget_exceeded", "This %s has reached its budget of $%s%s", b.who, strconv.FormatFloat(b.limit, 'f', -1, 64), b.period)
		}
		if name := s.lacksPrice(call); name != "" {
			return fault.Forbidden.New("model_unpriced", "This %s has a budget in dollars, and the model %q has no price. The operator can add [prices.%[2]q] to berth.toml.", b.who, name)
		}
	}
	return nil
}

// lacksPrice returns the name for which a call would need a price, or "". The operator's name for a model, such as a deployment's,
// need not have one, since the model that answers may. So such a call passes until one has shown that it does not.
func (s *Service) lacksPrice(call model.Record) string {
	_, priced := s.cfg.Prices.find(call.Provider, call.Model, call.Sent)
	if priced || call.Provider == "" || call.Model == "" && call.Sent != call.Asked {
		return ""
	}
	return cmp.Or(call.Model, call.Sent, "MODEL")
}

const (
	nextDay   = " It starts again at 00:00 UTC."
	nextMonth = " It starts again on the 1st, at 00:00 UTC."
)
