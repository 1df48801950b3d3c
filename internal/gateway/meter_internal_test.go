package gateway

import (
	"slices"
	"testing"
)

func TestMeter(t *testing.T) {
	const (
		started = `data: {"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":70,"cache_creation_input_tokens":25,"output_tokens":1}}}` + "\n\n"
		delta   = `data: {"delta":"\"usage\":{\"output_tokens\":0}"}` + "\r\n\r\n"
	)
	for name, c := range map[string]struct {
		reply         string
		stream, whole bool
		want          Tokens
	}{
		"Anthropic":              {started + delta + `data: {"usage":{"output_tokens":9}}` + "\n\n" + delta, true, true, Tokens{100, 9}},
		"Anthropic, hung up on":  {started + delta + delta, true, false, Tokens{100, 3}},
		"OpenAI":                 {`data: {"response":{"usage":null}}` + "\n" + delta + `data: {"response":{"usage":{"input_tokens":7,"output_tokens":8}}}`, true, true, Tokens{7, 8}},
		"OpenAI, hung up on":     {delta + delta, true, false, Tokens{1000, 2}},
		"Google":                 {`data: {"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3,"thoughtsTokenCount":20}}` + "\n", true, true, Tokens{7, 23}},
		"no stream":              {"{\n  \"usage\": {\n    \"input_tokens\": 4, \"output_tokens\": 2}\n}\n", false, true, Tokens{4, 2}},
		"an array":               {`[{"usageMetadata":{"promptTokenCount":7}},` + "\n" + `{"usageMetadata":{"candidatesTokenCount":3}}]`, false, true, Tokens{7, 3}},
		"a reply with no report": {`{}`, false, true, Tokens{1000, 0}},
	} {
		for _, size := range []int{1, len(c.reply)} {
			m := &meter{stream: c.stream}
			for part := range slices.Chunk([]byte(c.reply), size) {
				_, _ = m.Write(part)
			}
			if got := m.total(4000, c.whole); got != c.want {
				t.Errorf("%s, in parts of %d: got %+v, want %+v", name, size, got, c.want)
			}
		}
	}
}
