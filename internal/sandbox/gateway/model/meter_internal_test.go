package model

import (
	"slices"
	"strings"
	"testing"
)

func TestMeter(t *testing.T) {
	const (
		started = `data: {"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":70,"cache_creation_input_tokens":25,"output_tokens":1}}}` + "\n\n"
		delta   = `data: {"delta":"\"usage\":{\"output_tokens\":0}"}` + "\r\n\r\n"
	)
	for name, c := range map[string]struct {
		reply  string
		stream bool
		want   Tokens
	}{
		"Anthropic":                 {started + delta + `data: {"usage":{"output_tokens":9}}` + "\n\n" + delta, true, Tokens{100, 9}},
		"Anthropic, hung up on":     {started + delta + delta, true, Tokens{100, 3}},
		"Anthropic, compacting":     {started + `data: {"usage":{"output_tokens":9,"iterations":[{"input_tokens":900,"output_tokens":50},{"input_tokens":100,"output_tokens":9}]}}`, true, Tokens{1000, 59}},
		"OpenAI":                    {`data: {"response":{"usage":null}}` + "\n" + delta + `data: {"response":{"usage":{"input_tokens":7,"output_tokens":8}}}`, true, Tokens{7, 8}},
		"OpenAI, hung up on":        {delta + delta, true, Tokens{1000, 2}},
		"Google":                    {`data: {"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3,"thoughtsTokenCount":20}}` + "\n", true, Tokens{7, 23}},
		"a tool named like the end": {started + `data: {"content_block":{"name":"message_stop","input":{"usage":1}}}` + "\n" + delta, true, Tokens{100, 3}},
		"an array, hung up on":      {`[{"text":"` + strings.Repeat("a", 390), false, Tokens{1000, 100}},
		"no stream":                 {"{\n  \"usage\": {\n    \"input_tokens\": 4, \"output_tokens\": 2}\n}\n", false, Tokens{4, 2}},
		"an array":                  {`[{"usageMetadata":{"promptTokenCount":7}},` + "\n" + `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"candidatesTokenCount":3}}]`, false, Tokens{7, 3}},
		"a reply with no report":    {`{}`, false, Tokens{1000, 0}},
	} {
		for _, size := range []int{1, len(c.reply)} {
			m := &meter{stream: c.stream}
			for part := range slices.Chunk([]byte(c.reply), size) {
				_, _ = m.Write(part)
			}
			if got := m.total(4000); got != c.want {
				t.Errorf("%s, in parts of %d: got %+v, want %+v", name, size, got, c.want)
			}
		}
	}
}
