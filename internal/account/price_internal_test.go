package account

import (
	"math"
	"testing"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

func TestCost(t *testing.T) {
	flat := func(dollars float64) Price { return Price{Rates: Rates{Input: &dollars, Output: &dollars}} }
	prices := Prices{
		"full":       {Rates{new(3.0), new(0.3), new(3.75), new(6.0), new(15.0), new(20.0)}, new(flat(7).Rates), 1e6},
		"plain":      {Rates: Rates{Input: new(0.1), Output: new(0.01875)}},
		"one":        flat(1),
		"two":        flat(2),
		"local/full": flat(0),
	}
	mixed, million := model.Tokens{Input: 1111, CacheRead: 1000, CacheWrite: 110, CacheWriteHour: 10, Output: 11, Reasoning: 1}, model.Tokens{Output: 1e6}
	const none = -1
	for name, c := range map[string]struct {
		call model.Record
		want float64
	}{
		"each kind has its price":         {model.Record{Model: "full", Tokens: mixed}, 0.000908},
		"a kind with none is its base's":  {model.Record{Model: "plain", Tokens: mixed}, 0.00011130625},
		"a context at the step":           {model.Record{Model: "full", Tokens: model.Tokens{Input: 1e6}}, 3},
		"a long context":                  {model.Record{Model: "full", Tokens: model.Tokens{Input: 2e6, Output: 1e6}}, 21},
		"the model that answered":         {model.Record{Model: "two", Sent: "one", Tokens: million}, 2},
		"a dated version":                 {model.Record{Model: "two-2030-01-02", Sent: "one", Tokens: million}, 2},
		"another dated version":           {model.Record{Model: "two@20300102", Tokens: million}, 2},
		"Bedrock's name":                  {model.Record{Sent: "eu.anthropic.two-20300102-v1:0", Tokens: million}, 2},
		"the name that was sent":          {model.Record{Model: "file.gguf", Sent: "one", Tokens: million}, 1},
		"a provider's own":                {model.Record{Provider: "local", Model: "two", Sent: "full", Tokens: million}, 0},
		"not the name before it was sent": {model.Record{Model: "other", Sent: "other", Asked: "one", Tokens: million}, none},
		"not a name that begins alike":    {model.Record{Model: "one-mini", Tokens: million}, none},
		"no tokens and no price":          {model.Record{Model: "other"}, none},
	} {
		got := float64(none)
		if cost := UsageOf(prices.spend(c.call)).CostUSD; cost != nil {
			got = *cost
		}
		if got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}

	sum := prices.spend(model.Record{Model: "one", Tokens: million})
	if sum.Add(prices.spend(model.Record{Model: "other"})); UsageOf(sum).CostUSD == nil {
		t.Error("a call with no tokens has made a sum's cost unknown")
	}
	if sum.Add(prices.spend(model.Record{Model: "other", Tokens: million})); UsageOf(sum).CostUSD != nil {
		t.Error("a sum has a cost that leaves out some tokens")
	}
	for _, bad := range []Price{{}, {Rates: Rates{Input: new(1.0)}}, flat(-1), flat(math.NaN()), flat(math.Inf(1)), {flat(1).Rates, new(flat(1).Rates), 0}, {flat(1).Rates, new(Rates), 1}} {
		if bad.Check() == nil {
			t.Errorf("%+v passes", bad)
		}
	}
}
