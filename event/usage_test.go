package event_test

import (
	"encoding/json"
	"testing"

	"github.com/berth/berth/event"
)

func TestAddingCosts(t *testing.T) {
	none, unpriced := event.Usage{}, event.Usage{InputTokens: 1}
	priced := func(dollars float64) event.Usage { return event.Usage{OutputTokens: 1, CostUSD: &dollars} }
	for _, c := range []struct {
		parts []event.Usage
		want  string
	}{
		{[]event.Usage{none, none}, "null"},
		{[]event.Usage{priced(0.1), none, priced(0.2)}, "0.3"},
		{[]event.Usage{priced(0)}, "0"},
		{[]event.Usage{priced(1), unpriced, priced(1)}, "null"},
	} {
		var sum event.Usage
		for _, part := range c.parts {
			sum.Add(part)
		}
		if got, _ := json.Marshal(sum.CostUSD); string(got) != c.want {
			t.Errorf("%+v: got %s, want %s", c.parts, got, c.want)
		}
	}
}
