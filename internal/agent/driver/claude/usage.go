package claude

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
)

// totals are a whole session's tokens, by model. A result also has figures
// for its own turn, but those leave out compaction and subagents.
type totals map[string]struct {
	InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens, ThinkingTokens driver.Count
}

// spend records the session's new totals, and returns the increase.
func (s *session) spend(now totals) event.Usage {
	var sum event.Usage
	for _, u := range now {
		sum.Add(driver.Usage(u.InputTokens+u.CacheReadInputTokens+u.CacheCreationInputTokens, u.OutputTokens, u.CacheReadInputTokens, u.ThinkingTokens))
	}
	added := event.Usage{
		InputTokens:       max(sum.InputTokens-s.spent.InputTokens, 0),
		OutputTokens:      max(sum.OutputTokens-s.spent.OutputTokens, 0),
		CachedInputTokens: max(sum.CachedInputTokens-s.spent.CachedInputTokens, 0),
		ReasoningTokens:   max(sum.ReasoningTokens-s.spent.ReasoningTokens, 0),
	}
	s.spent.Add(added)
	return added
}

// skipEarlierUsage reads a resumed session's totals, so that its earlier tokens are not counted in the next turn.
func (s *session) skipEarlierUsage(ctx context.Context) error {
	request := control(driver.Object{"subtype": "get_usage", "skip_behaviors": true})
	return s.Exchange(ctx, driver.Exchange{Request: request, Handle: func(line []byte) (done bool, _ error) {
		var m struct {
			Response struct {
				Response struct {
					Session struct {
						Totals totals `json:"model_usage"`
					}
				}
			}
		}
		_ = safejson.Unmarshal(line, &m) // Ignore type mismatches: other messages may reuse these field names.
		s.spend(m.Response.Response.Session.Totals)
		return awaitReady(line)
	}})
}
