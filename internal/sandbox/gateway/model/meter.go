package model

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// Tokens are what a call has used.
type Tokens struct {
	Input      int64 // those read from and written to the cache included
	CacheRead  int64
	CacheWrite int64
	// CacheWriteHour are those of CacheWrite that Anthropic keeps for an hour, at a higher price.
	CacheWriteHour int64
	Output         int64 // reasoning included
	Reasoning      int64
}

func (t Tokens) combine(u Tokens, f func(a, b int64) int64) Tokens {
	return Tokens{
		f(t.Input, u.Input), f(t.CacheRead, u.CacheRead), f(t.CacheWrite, u.CacheWrite), f(t.CacheWriteHour, u.CacheWriteHour),
		f(t.Output, u.Output), f(t.Reasoning, u.Reasoning),
	}
}

func (t Tokens) plus(u Tokens) Tokens { return t.combine(u, func(a, b int64) int64 { return a + b }) }

// atLeast merges two reports on one call. Providers give running totals, and may leave a figure out.
func (t Tokens) atLeast(u Tokens) Tokens {
	return t.combine(u, func(a, b int64) int64 { return max(a, b) })
}

const maxMeteredLine = 16 << 20

// A meter reads a reply as it passes, for what the provider reports and for what an estimate needs.
type meter struct {
	stream bool
	line   []byte // the current line, or the whole reply if it is not a stream
	begun  bool   // The model has begun its output.
	failed bool   // The provider itself has ended the reply with an error.

	model    string
	id       string // Google's for the reply, which has none in a header
	reported Tokens
	final    bool // These are the reply's final figures.
	stopped  bool // There has been a finish reason, which in some protocols is all that tells the final figures from running totals.

	deltas, written int64 // the pieces of output, and their bytes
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
	if data, isEvent := bytes.CutPrefix(m.line, []byte("data:")); isEvent {
		m.read(gjson.ParseBytes(data))
	} else if !m.stream {
		for _, part := range gjson.ParseBytes(m.line).Array() { // Without alt=sse, Google streams an array.
			m.read(part)
		}
		m.written = max(m.written, int64(len(m.line)))
	}
	m.line = m.line[:0]
}

// read takes in one event, or a reply that is no stream.
func (m *meter) read(e gjson.Result) {
	var reports, mayGrow bool
	for name, value := range e.ForEach {
		switch name.Str {
		case "model", "modelVersion":
			m.model = cmp.Or(value.Str, m.model)
		case "responseId":
			m.id = value.Str
		case "usage":
			reports = m.report(value)
		case "response": // OpenAI's, in an event that opens or ends it
			m.read(value)
		case "message": // Anthropic's, as it starts
			m.model = cmp.Or(value.Get("model").Str, m.model)
			m.report(value.Get("usage"))
		case "usageMetadata":
			reports, mayGrow = m.report(value), true
		case "delta":
			m.countOutput(value)
		case "choices":
			m.stopped = m.stopped || value.Get("0.finish_reason").Str != ""
			if delta := value.Get("0.delta"); delta.Exists() {
				mayGrow = true
				m.countOutput(delta)
			}
		case "candidates":
			m.stopped = m.stopped || value.Get("0.finishReason").Str != ""
			for _, part := range value.Get("0.content.parts").Array() {
				m.countOutput(part)
			}
		case "promptFeedback":
			m.stopped = m.stopped || value.Get("blockReason").Str != ""
		}
	}
	m.final = m.final || reports && (m.stopped || !mayGrow)
}

func (m *meter) countOutput(piece gjson.Result) {
	if size := outputSize(piece); size > 0 {
		m.deltas, m.written = m.deltas+1, m.written+int64(size)
	}
}

// outputSize returns the bytes in a piece of output: a string of the Responses API, or an object of another.
func outputSize(piece gjson.Result) int {
	size, reasoning := len(piece.Str), 0
	for name, value := range piece.ForEach {
		switch name.Str {
		case "text", "thinking", "partial_json", "name", "arguments":
			size += len(value.Str)
		case "content": // a string, or Mistral's list
			size += len(value.String())
		case "reasoning", "reasoning_content": // Some servers send both.
			reasoning = max(reasoning, len(value.Str))
		case "functionCall":
			size += len(value.Raw)
		case "function", "function_call":
			size += outputSize(value)
		case "custom":
			size += outputSize(value) + len(value.Get("input").Str)
		case "tool_calls":
			for _, call := range value.ForEach {
				size += outputSize(call)
			}
		}
	}
	return size + reasoning
}

// report takes in a provider's figures, and says whether there were any.
func (m *meter) report(v gjson.Result) bool {
	var u usage
	if !v.IsObject() || !gjson.Valid(v.Raw) { // A reply may break off within a number.
		return false
	}
	_ = json.Unmarshal([]byte(v.Raw), &u) // A figure that is no count stays zero.
	m.reported = m.reported.atLeast(u.tokens())
	return u.tokens() != Tokens{}
}

// usage has the fields of all the protocols. Only Anthropic's input leaves out the cached, and only Google's output the reasoning.
type usage struct {
	Input         uint32 `json:"input_tokens"`
	Output        uint32 `json:"output_tokens"`
	OutputDetails struct {
		Reasoning uint32 `json:"reasoning_tokens"`
		Thinking  uint32 `json:"thinking_tokens"`
	} `json:"output_tokens_details"`

	// Responses
	InputDetails cacheDetails `json:"input_tokens_details"`

	// Chat Completions
	Prompt            uint32       `json:"prompt_tokens"`
	Completion        uint32       `json:"completion_tokens"`
	Total             uint32       `json:"total_tokens"`
	CacheHit          uint32       `json:"prompt_cache_hit_tokens"` // DeepSeek's
	PromptDetails     cacheDetails `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning uint32 `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`

	// Anthropic
	CacheRead     uint32 `json:"cache_read_input_tokens"`
	CacheWrite    uint32 `json:"cache_creation_input_tokens"`
	CacheCreation struct {
		Hour uint32 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	Iterations []usage // has the cost of a compaction, which the other fields leave out

	// Google
	PromptTokenCount, ToolUsePromptTokenCount, CachedContentTokenCount, CandidatesTokenCount, ThoughtsTokenCount uint32
}

type cacheDetails struct {
	CacheRead  uint32 `json:"cached_tokens"`
	CacheWrite uint32 `json:"cache_write_tokens"`
}

// completionTokens reads the fields of Chat Completions. Some servers leave the reasoning out of the completion, but not of the total.
func (u usage) completionTokens() Tokens {
	if u.Prompt == 0 {
		return Tokens{Output: int64(u.Completion)}
	}
	output := max(int64(u.Completion), int64(u.Total)-int64(u.Prompt))
	return Tokens{
		Input: int64(u.Prompt), CacheRead: int64(max(u.PromptDetails.CacheRead, u.CacheHit)), CacheWrite: int64(u.PromptDetails.CacheWrite),
		Output: output, Reasoning: max(int64(u.CompletionDetails.Reasoning), output-int64(u.Completion)),
	}
}

func (u usage) tokens() Tokens {
	sum := func(counts ...uint32) (n int64) {
		for _, count := range counts {
			n += int64(count)
		}
		return n
	}
	var iterations Tokens
	for _, iteration := range u.Iterations {
		iterations = iterations.plus(iteration.tokens())
	}
	return iterations.atLeast(u.completionTokens()).atLeast(Tokens{
		Input:          sum(u.Input, u.CacheRead, u.CacheWrite, u.PromptTokenCount, u.ToolUsePromptTokenCount),
		CacheRead:      sum(max(u.InputDetails.CacheRead, u.CacheRead, u.CachedContentTokenCount)),
		CacheWrite:     sum(max(u.InputDetails.CacheWrite, u.CacheWrite)),
		CacheWriteHour: sum(u.CacheCreation.Hour),
		Output:         sum(u.Output, u.CandidatesTokenCount, u.ThoughtsTokenCount),
		Reasoning:      sum(max(u.OutputDetails.Reasoning, u.OutputDetails.Thinking, u.ThoughtsTokenCount)),
	})
}

// total returns what a reply has used. What it has not reported is estimated, with input for the request, or an agent
// could hang up just before the end, and pay nothing.
func (m *meter) total(input func() Tokens) (t Tokens, estimated bool) {
	m.endLine()
	if t = m.reported; m.failed && !m.begun { // The provider has refused the call.
		return t, false
	}
	if t.Input == 0 {
		t, estimated = t.atLeast(input()), true
	}
	if !m.final {
		t.Output, estimated = max(t.Output, m.deltas, m.written/bytesPerToken), true
	}
	return t, estimated
}
