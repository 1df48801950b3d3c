package berth

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/berth/berth/event"
)

// DailyUsage is what a tenant has used on one day, or in whatever other group was asked for.
type DailyUsage struct {
	Tenant   string `json:"tenant"`
	Day      string `json:"day" doc:"In UTC, such as 2026-01-31. It is empty if the rows are not grouped by day."`
	Chat     string `json:"chat,omitempty" doc:"Like the next four, it is there if the rows are grouped by it, and this usage has one."`
	User     string `json:"user,omitempty"`
	Agent    string `json:"agent,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty" doc:"The one that answered."`

	Turns       int64   `json:"turns"`
	FailedTurns int64   `json:"failed_turns"`
	TextTurns   int64   `json:"text_turns" doc:"Those that had text."`
	FirstTextMs int64   `json:"first_text_ms" doc:"Their mean time from a message to its first text."`
	LiveSeconds float64 `json:"live_seconds" doc:"For which sandboxes had processes."`

	ModelCalls        int64    `json:"model_calls"`
	EstimatedCalls    int64    `json:"estimated_calls" doc:"Those whose provider did not report all their tokens."`
	InputTokens       int64    `json:"input_tokens"`
	CachedInputTokens int64    `json:"cached_input_tokens" doc:"Those of the input that were read from the cache."`
	CacheWriteTokens  int64    `json:"cache_write_tokens" doc:"Those of the input that were written to it."`
	OutputTokens      int64    `json:"output_tokens"`
	ReasoningTokens   int64    `json:"reasoning_tokens" doc:"Those of the output that were reasoning."`
	CostUSD           *float64 `json:"cost_usd,omitempty" doc:"It is absent unless every token had a price."`
	UnpricedTokens    int64    `json:"unpriced_tokens" doc:"Those of models that had no price."`
	PricedUSD         float64  `json:"priced_usd" doc:"The cost of the rest."`
}

// A UsageFilter selects usage, and says how to group it. Each field that is set must match.
type UsageFilter struct {
	Tenant                             string // by default, all that the key can see
	Chat, User, Agent, Provider, Model string

	From, To string // days in UTC, such as 2026-01-31, both included; To is by default today
	Days     int    // up to To, in place of From; by default 30

	// GroupBy has any of "day", "tenant", "chat", "user", "agent", "provider" and "model". It is by default "day". Rows are always by tenant too.
	GroupBy []string
}

func (f UsageFilter) query() url.Values {
	return url.Values{
		"tenant": {f.Tenant}, "chat": {f.Chat}, "user": {f.User}, "agent": {f.Agent}, "provider": {f.Provider}, "model": {f.Model},
		"from": {f.From}, "to": {f.To}, "days": {numberParam(f.Days)}, "group_by": {strings.Join(f.GroupBy, ",")},
	}
}

// Usage returns the groups with any usage, oldest first.
func (c *Client) Usage(ctx context.Context, filter UsageFilter) (all []DailyUsage, _ error) {
	for query := filter.query(); ; {
		var page struct {
			Usage []DailyUsage
			Next  string
		}
		if err := c.call(ctx, http.MethodGet, "/v1/usage?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		if all = append(all, page.Usage...); page.Next == "" {
			return all, nil
		}
		query.Set("cursor", page.Next)
	}
}

// UsageCSV returns what [Client.Usage] does, as CSV with a header. The caller must close it.
func (c *Client) UsageCSV(ctx context.Context, filter UsageFilter) (io.ReadCloser, error) {
	resp, err := c.send(ctx, http.MethodGet, "/v1/usage?format=csv&"+filter.query().Encode(), nil, nil)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// A Budget limits what a chat may spend, in dollars. Zero is no limit. Its agent's budget and its tenant's limits hold too.
type Budget struct {
	TurnUSD        float64 `json:"turn_usd,omitempty" toml:"turn_usd" minimum:"0" doc:"In each turn."`
	ChatUSD        float64 `json:"chat_usd,omitempty" toml:"chat_usd" minimum:"0" doc:"In the life of the chat."`
	UserDailyUSD   float64 `json:"user_daily_usd,omitempty" toml:"user_daily_usd" minimum:"0" doc:"In a day, by UTC, in all the chats of its user."`
	UserMonthlyUSD float64 `json:"user_monthly_usd,omitempty" toml:"user_monthly_usd" minimum:"0" doc:"The same, in a calendar month."`
}

// A ModelCall is one call to one provider, with all its tries.
type ModelCall struct {
	Model       string      `json:"model" doc:"The one that answered, or else the one that was asked for."`
	Provider    string      `json:"provider"`
	Status      string      `json:"status" enum:"running,completed,failed,cancelled"`
	Code        string      `json:"code,omitempty" doc:"Why it failed, as a turn's error would say."`
	HTTPStatus  int         `json:"http_status,omitempty" doc:"The provider's, at the last try."`
	RequestID   string      `json:"request_id,omitempty" doc:"The provider's, at the last try."`
	Tries       int         `json:"tries"`
	StartedAt   time.Time   `json:"started_at"`
	FirstByteMS *float64    `json:"first_byte_ms,omitempty" doc:"Until the reply began, retries included."`
	DurationMS  float64     `json:"duration_ms" doc:"While it runs, that so far."`
	Usage       event.Usage `json:"usage" doc:"It is zero until the call has ended."`
}
