package claude

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// totals are a whole session's tokens, by model. A result also has figures
// for its own turn, but those leave out compaction and subagents.
type totals map[string]struct {
	InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens, ThinkingTokens driver.Count

	ContextWindow driver.Count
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
	var usage struct {
		Session struct {
			Totals totals `json:"model_usage"`
		}
	}
	err := s.call(ctx, driver.Object{"subtype": "get_usage", "skip_behaviors": true}, &usage)
	s.spend(usage.Session.Totals)
	return err
}

// callUsage is the tokens of one call, as the Messages API reports them: the input at its start, and the output at its end.
type callUsage struct {
	Input      driver.Count `json:"input_tokens"`
	CacheRead  driver.Count `json:"cache_read_input_tokens"`
	CacheWrite driver.Count `json:"cache_creation_input_tokens"`
	Output     driver.Count `json:"output_tokens"`
}

func (u callUsage) atLeast(v callUsage) callUsage {
	return callUsage{max(u.Input, v.Input), max(u.CacheRead, v.CacheRead), max(u.CacheWrite, v.CacheWrite), max(u.Output, v.Output)}
}

func (u callUsage) sum() driver.Count { return u.Input + u.CacheRead + u.CacheWrite + u.Output }
