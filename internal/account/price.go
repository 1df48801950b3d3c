package account

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
)

// maxPrice is far above any model's.
const maxPrice = 100_000

// Rates are in dollars for a million tokens. Input and Output must be set. The others are kinds of those, and by default
// cost the same. CacheWriteHour is a kind of CacheWrite.
type Rates struct{ Input, CachedInput, CacheWrite, CacheWriteHour, Output, Reasoning *float64 }

// A Price is a model's.
type Price struct {
	Rates
	// Long, if set, holds for a whole call whose input has more tokens than Above.
	Long  *Rates
	Above int64
}

// Check reports what makes a price unusable.
func (p Price) Check() error {
	if err := p.check(); err != nil || p.Long == nil {
		return err
	}
	if p.Above <= 0 {
		return errors.New("long_context needs above: the tokens of input beyond which it holds")
	}
	if err := p.Long.check(); err != nil {
		return fmt.Errorf("long_context: %w", err)
	}
	return nil
}

func (r Rates) check() error {
	if r.Input == nil || r.Output == nil {
		return errors.New("it needs both input and output, in dollars for a million tokens")
	}
	for _, dollars := range []*float64{r.Input, r.CachedInput, r.CacheWrite, r.CacheWriteHour, r.Output, r.Reasoning} {
		if dollars != nil && !(*dollars >= 0 && *dollars <= maxPrice) { // NaN fails too.
			return fmt.Errorf("a price is from 0 to %d dollars for a million tokens, not %v", maxPrice, *dollars)
		}
	}
	return nil
}

func (p Price) of(t model.Tokens) db.Cost {
	if p.Long != nil && t.Input > p.Above {
		return p.Long.cost(t)
	}
	return p.cost(t)
}

func (r Rates) cost(t model.Tokens) db.Cost {
	var microdollars float64
	for _, part := range []struct {
		tokens int64
		price  *float64
	}{
		{t.Input - t.CacheRead - t.CacheWrite, r.Input},
		{t.CacheRead, cmp.Or(r.CachedInput, r.Input)},
		{t.CacheWrite - t.CacheWriteHour, cmp.Or(r.CacheWrite, r.Input)},
		{t.CacheWriteHour, cmp.Or(r.CacheWriteHour, r.CacheWrite, r.Input)},
		{t.Output - t.Reasoning, r.Output},
		{t.Reasoning, cmp.Or(r.Reasoning, r.Output)},
	} {
		microdollars += float64(max(part.tokens, 0)) * *part.price
	}
	return db.Cost(math.Round(microdollars * 1e6))
}

// Prices are by a model's name, or by PROVIDER/MODEL for one provider's.
type Prices map[string]Price

// qualifier matches what a name may have around a model's own: a version's date, and Bedrock's geography, maker and version.
var qualifier = regexp.MustCompile(`^([a-z-]+\.)?anthropic\.|[-@](\d{8}|\d{4}-\d\d-\d\d)(-v\d+:\d+)?$`)

// find returns the price of the first of a model's names that has one. A provider's own goes before any other.
func (p Prices) find(provider string, names ...string) (Price, bool) {
	for _, prefix := range []string{provider + "/", ""} {
		for _, name := range names {
			for _, key := range []string{prefix + name, prefix + qualifier.ReplaceAllString(name, "")} {
				if price, ok := p[key]; ok {
					return price, true
				}
			}
		}
	}
	return Price{}, false
}

// spend returns what a call has used, with its cost at today's prices.
func (p Prices) spend(r model.Record) db.Spend {
	t := r.Tokens
	s := db.Spend{Calls: 1, Input: t.Input, Output: t.Output, CacheRead: t.CacheRead, CacheWrite: t.CacheWrite, Reasoning: t.Reasoning}
	if r.Estimated {
		s.EstimatedCalls = 1
	}
	if price, ok := p.find(r.Provider, r.Model, r.Sent); ok {
		s.PricedCalls, s.PricedTokens, s.Cost = 1, s.Tokens(), price.of(t)
	}
	return s
}
