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

// A Price is in dollars for a million tokens. Input and Output must be set.
type Price struct {
	Input, Output *float64
	// These are kinds of input or output, and by default cost as that does. CacheWriteHour is a kind of CacheWrite.
	CacheRead, CacheWrite, CacheWriteHour, Reasoning *float64

	// Long, if set, is the price of a whole call whose input has more tokens than its Above.
	Long  *Price
	Above int64 // set only in a Long
}

// Check reports what makes a price unusable.
func (p Price) Check() error {
	if p.Input == nil || p.Output == nil {
		return errors.New("it needs both input and output, in dollars for a million tokens")
	}
	for _, dollars := range []*float64{p.Input, p.Output, p.CacheRead, p.CacheWrite, p.CacheWriteHour, p.Reasoning} {
		if dollars != nil && !(*dollars >= 0 && *dollars <= maxPrice) { // NaN fails too.
			return fmt.Errorf("a price is from 0 to %d dollars for a million tokens, not %v", maxPrice, *dollars)
		}
	}
	if p.Above != 0 {
		return errors.New("above belongs in long_context")
	}
	if p.Long == nil {
		return nil
	}
	long := *p.Long
	if long.Above <= 0 {
		return errors.New("long_context needs above: the tokens of input beyond which it holds")
	}
	long.Above = 0
	if err := long.Check(); err != nil {
		return fmt.Errorf("long_context: %w", err)
	}
	return nil
}

func (p Price) of(t model.Tokens) db.Cost {
	if p.Long != nil && t.Input > p.Long.Above {
		return p.Long.of(t)
	}
	var microdollars float64
	for _, part := range []struct {
		tokens int64
		price  *float64
	}{
		{t.Input - t.CacheRead - t.CacheWrite, p.Input},
		{t.CacheRead, cmp.Or(p.CacheRead, p.Input)},
		{t.CacheWrite - t.CacheWriteHour, cmp.Or(p.CacheWrite, p.Input)},
		{t.CacheWriteHour, cmp.Or(p.CacheWriteHour, p.CacheWrite, p.Input)},
		{t.Output - t.Reasoning, p.Output},
		{t.Reasoning, cmp.Or(p.Reasoning, p.Output)},
	} {
		microdollars += float64(max(part.tokens, 0)) * *part.price
	}
	return db.Cost(math.Round(microdollars * 1e6))
}

// Prices are by a model's name, or by PROVIDER/MODEL for one provider's.
type Prices map[string]Price

// dated matches the end of a name that stands for one version of a model.
var dated = regexp.MustCompile(`[-@](\d{8}|\d{4}-\d\d-\d\d)$`)

// find returns the price of the first of a model's names that has one. A provider's own goes before any other.
func (p Prices) find(provider string, names ...string) (Price, bool) {
	for _, prefix := range []string{provider + "/", ""} {
		for _, name := range names {
			for _, key := range []string{prefix + name, prefix + dated.ReplaceAllString(name, "")} {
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
