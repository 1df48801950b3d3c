package model

import (
	"bytes"
	"encoding/json"
)

// Tokens are the cost of a call. Input includes cached tokens, and Output includes reasoning tokens.
type Tokens struct{ Input, Output int64 }

// atLeast merges two reports on one call. Providers give running totals, and may leave a figure out.
func (t Tokens) atLeast(u Tokens) Tokens {
	return Tokens{max(t.Input, u.Input), max(t.Output, u.Output)}
}

const (
	maxMeteredLine = 16 << 20
	bytesPerToken  = 4 // for an estimate
)

// A meter reads what a reply costs as it passes. Of a stream it keeps the first
// and last lines that report usage, since Anthropic splits it between those.
type meter struct {
	stream      bool
	line        []byte // the current line, or the whole reply if it is not a stream
	first, last []byte
	events      int64
	failed      bool // The provider itself has ended the reply with an error.
}

func (m *meter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if len(m.line) < maxMeteredLine {
			m.line = append(m.line, part...)
		}
		if m.stream && part[len(part)-1] == '\n' {
			m.endLine()
		}
	}
	return len(p), nil
}

func (m *meter) endLine() {
	data, isEvent := bytes.CutPrefix(m.line, []byte("data:"))
	if isEvent {
		m.events++
	}
	// In a model's text the quotes would be escaped.
	if bytes.Contains(data, []byte(`"usage":`)) || bytes.Contains(data, []byte(`"usageMetadata":`)) {
		if m.last = append(m.last[:0], data...); m.first == nil {
			m.first = bytes.Clone(data)
		}
	}
	m.line = m.line[:0]
}

// total returns the cost of a call. What a reply has not reported is estimated,
// or an agent could hang up just before the end, and pay nothing.
func (m *meter) total(requestSize int) Tokens {
	estimate := m.events
	if !m.stream {
		estimate = int64(len(m.line) / bytesPerToken)
	}
	m.endLine()
	first, _ := readTokens(m.first)
	last, final := readTokens(m.last)
	t := first.atLeast(last)
	if !final {
		t.Output = max(t.Output, estimate)
	}
	// OpenAI's refusal has at most four events: created, in_progress, error and failed.
	if refused := m.failed && m.events <= 4; t.Input == 0 && !refused {
		t.Input = int64(requestSize / bytesPerToken)
	}
	return t
}

// usage has the fields of all three providers. Only Anthropic's input leaves out the cached.
type usage struct {
	Input      uint32 `json:"input_tokens"`
	CacheRead  uint32 `json:"cache_read_input_tokens"`
	CacheWrite uint32 `json:"cache_creation_input_tokens"`
	Output     uint32 `json:"output_tokens"`

	PromptTokenCount, ToolUsePromptTokenCount, CandidatesTokenCount, ThoughtsTokenCount uint32

	// Iterations has the cost of a compaction at Anthropic, which the fields above leave out.
	Iterations []usage
}

func (u usage) tokens() Tokens {
	var sum Tokens
	for _, iteration := range u.Iterations {
		t := iteration.tokens()
		sum = Tokens{sum.Input + t.Input, sum.Output + t.Output}
	}
	return sum.atLeast(Tokens{
		Input:  int64(u.Input) + int64(u.CacheRead) + int64(u.CacheWrite) + int64(u.PromptTokenCount) + int64(u.ToolUsePromptTokenCount),
		Output: int64(u.Output) + int64(u.CandidatesTokenCount) + int64(u.ThoughtsTokenCount),
	})
}

type reported struct {
	Usage, UsageMetadata usage
	Response, Message    struct{ Usage usage }
	Candidates           []struct{ FinishReason string }
}

// readTokens parses the usage in data, and reports whether these are the reply's final figures.
func readTokens(data []byte) (t Tokens, final bool) {
	list := make([]reported, 1)
	if json.Unmarshal(data, &list[0]) != nil {
		_ = json.Unmarshal(data, &list) // Without alt=sse, Google streams an array.
	}
	for _, r := range list {
		final = r.Usage.tokens() != Tokens{} || r.Response.Usage.tokens() != Tokens{} || len(r.Candidates) > 0 && r.Candidates[0].FinishReason != ""
		for _, u := range []usage{r.Usage, r.UsageMetadata, r.Response.Usage, r.Message.Usage} {
			t = t.atLeast(u.tokens())
		}
	}
	return t, final
}
