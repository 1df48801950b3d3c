package event

import (
	"cmp"
	"math"
)

// Usage is the sum of some calls to models, such as a turn's, as the gateway has recorded them.
type Usage struct {
	InputTokens       int64 `json:"input_tokens"`  // those read from and written to the cache included
	OutputTokens      int64 `json:"output_tokens"` // reasoning included
	CachedInputTokens int64 `json:"cached_input_tokens"`
	CacheWriteTokens  int64 `json:"cache_write_tokens,omitempty"`
	ReasoningTokens   int64 `json:"reasoning_tokens"`
	// CostUSD is nil unless every token had a price.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// Estimated says that a provider did not report all the tokens, most often since a reply was cut off.
	Estimated bool `json:"estimated,omitempty"`
}

// Add adds v to u. If either has tokens and no cost, the sum has no cost.
func (u *Usage) Add(v Usage) {
	switch {
	case u.unpriced() || v.unpriced():
		u.CostUSD = nil
	case u.CostUSD != nil && v.CostUSD != nil:
		u.CostUSD = new(math.Round((*u.CostUSD+*v.CostUSD)*1e12) / 1e12) // A cost is a whole number of picodollars.
	default:
		u.CostUSD = cmp.Or(u.CostUSD, v.CostUSD)
	}
	u.InputTokens += v.InputTokens
	u.OutputTokens += v.OutputTokens
	u.CachedInputTokens += v.CachedInputTokens
	u.CacheWriteTokens += v.CacheWriteTokens
	u.ReasoningTokens += v.ReasoningTokens
	u.Estimated = u.Estimated || v.Estimated
}

func (u *Usage) unpriced() bool { return u.CostUSD == nil && u.InputTokens+u.OutputTokens > 0 }
