package model

import (
	"slices"
	"strings"
	"testing"
)

func TestMeter(t *testing.T) {
	const (
		started = `data: {"type":"message_start","message":{"model":"m","usage":{"input_tokens":5,"cache_read_input_tokens":70,"cache_creation_input_tokens":25,` +
			`"cache_creation":{"ephemeral_1h_input_tokens":15},"output_tokens":1}}}` + "\n\n"
		delta    = `data: {"delta":"\"usage\":{\"output_tokens\":0}"}` + "\r\n\r\n" // 27 bytes
		letter   = `data: {"delta":{"type":"text_delta","text":"a"}}` + "\n\n"
		stop     = `data: {"modelVersion":"m","candidates":[{"finishReason":"STOP"}]`
		google   = `"usageMetadata":{"promptTokenCount":7,"cachedContentTokenCount":4,"candidatesTokenCount":3,"thoughtsTokenCount":20}}` + "\n"
		complete = `data: {"response":{"model":"m","usage":{"input_tokens":70,"input_tokens_details":{"cached_tokens":6,"cache_write_tokens":5},` +
			`"output_tokens":80,"output_tokens_details":{"reasoning_tokens":4}}}}`
	)
	anthropic := func(output int64) Tokens { return Tokens{100, 70, 25, 15, output, 0} }
	for name, c := range map[string]struct {
		reply     string
		want      Tokens
		estimated bool
		model     string
	}{
		"Anthropic":                     {started + delta + `data: {"usage":{"output_tokens":9}}` + "\n\n" + delta, anthropic(9), false, "m"},
		"Anthropic, hung up on":         {started + letter + letter + letter, anthropic(3), true, "m"},
		"Anthropic, compacting":         {started + `data: {"usage":{"output_tokens":9,"iterations":[{"input_tokens":900,"output_tokens":50},{"input_tokens":100,"output_tokens":9}]}}`, Tokens{1000, 70, 25, 15, 59, 0}, false, "m"},
		"OpenAI":                        {`data: {"response":{"model":"asked","usage":null}}` + "\n" + delta + complete, Tokens{70, 6, 5, 0, 80, 4}, false, "m"},
		"OpenAI, hung up on":            {delta + delta, Tokens{Input: 1000, Output: 13}, true, ""},
		"OpenAI, cut within its report": {delta + complete[:strings.Index(complete, "70")+1], Tokens{Input: 1000, Output: 6}, true, "m"},
		"Google":                        {stop + "," + google, Tokens{7, 4, 0, 0, 23, 20}, false, "m"},
		"Google, reporting afterwards":  {stop + "}\n\ndata: {" + google, Tokens{7, 4, 0, 0, 23, 20}, false, "m"},
		"Google, hung up on":            {"data: {" + google, Tokens{7, 4, 0, 0, 23, 20}, true, ""},
		"a tool named like the end":     {started + `data: {"content_block":{"name":"message_stop","input":{"usage":{"output_tokens":1}}}}` + "\n" + delta, anthropic(6), true, "m"},
		"an array, hung up on":          {`[{"text":"` + strings.Repeat("a", 390), Tokens{Input: 1000, Output: 100}, true, ""},
		"no stream":                     {"{\n  \"usage\": {\n    \"input_tokens\": 4, \"output_tokens\": 2}\n}\n", Tokens{Input: 4, Output: 2}, false, ""},
		"an array":                      {`[{"usageMetadata":{"promptTokenCount":7}},` + "\n" + `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"candidatesTokenCount":3}}]`, Tokens{Input: 7, Output: 3}, false, ""},
		"a reply with no report":        {`{}`, Tokens{Input: 1000}, true, ""},
	} {
		for _, size := range []int{1, len(c.reply)} {
			m := &meter{stream: strings.HasPrefix(c.reply, "data:")}
			for part := range slices.Chunk([]byte(c.reply), size) {
				_, _ = m.Write(part)
			}
			if got, estimated := m.total(func() Tokens { return Tokens{Input: 1000} }); got != c.want || estimated != c.estimated || m.model != c.model {
				t.Errorf("%s, in parts of %d: got %+v of %q, estimated %t; want %+v", name, size, got, m.model, estimated, c.want)
			}
		}
	}
}

func TestBase64IsNoText(t *testing.T) {
	long := strings.Repeat("A", 1e6)
	for body, want := range map[string]int{
		`{"text":"` + long + `"}`:                   1e6 + 11,
		`{"data":"` + long + `"}`:                   opaqueSize + 11,
		`{"image_url": "data:,` + long + `"}`:       opaqueSize + 17,
		`{"text":"{\"data\":\"` + long + `\"}"}`:    1e6 + 26,
		`{"data":"a","text":"` + long + `","b":""}`: 1e6 + 29,
	} {
		if got := textSize([]byte(body)); got != want {
			t.Errorf("%.30s: got %d, want %d", body, got, want)
		}
	}
}
