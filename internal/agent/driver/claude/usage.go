package claude

import "github.com/berth/berth/internal/agent/driver"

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
