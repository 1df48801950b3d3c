package berth

import (
	"context"
	"net/http"
	"net/url"
)

// DailyUsage is what a tenant has used on one day.
type DailyUsage struct {
	Tenant       string `json:"tenant"`
	Day          string `json:"day" doc:"In UTC, such as 2026-01-31."`
	Turns        int64  `json:"turns"`
	FailedTurns  int64  `json:"failed_turns"`
	TextTurns    int64  `json:"text_turns" doc:"Those that had text."`
	FirstTextMs  int64  `json:"first_text_ms" doc:"Their mean time from a message to its first text."`
	ModelCalls   int64  `json:"model_calls"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
}

// A UsageFilter selects usage.
type UsageFilter struct {
	Tenant string // by default, all that the key can see
	Days   int    // up to today; by default 30
}

// Usage returns the days with any usage, oldest first.
func (c *Client) Usage(ctx context.Context, filter UsageFilter) ([]DailyUsage, error) {
	var list struct{ Usage []DailyUsage }
	query := url.Values{"tenant": {filter.Tenant}, "days": {numberParam(filter.Days)}}
	err := c.call(ctx, http.MethodGet, "/v1/usage?"+query.Encode(), nil, &list)
	return list.Usage, err
}
