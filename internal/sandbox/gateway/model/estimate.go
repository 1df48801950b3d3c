package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	bytesPerToken    = 4 // until a model has shown its own rate
	maxBytesPerToken = 5 // so that no tenant can talk the rate down
	// opaqueSize is how many bytes of text an image, a file or encrypted reasoning stands for, at most.
	opaqueSize = 6000
	maxRates   = 1000 // A local server answers to any model's name.
	// worthCounting is the least size of a request for which a provider is asked to count the tokens.
	worthCounting = 8 << 10
)

// textSize returns a request's size, without most of the base64 in it.
func textSize(body []byte) (size int) {
	untilOpaque := -1
	for part := range bytes.SplitSeq(body, []byte(`"`)) {
		if untilOpaque--; untilOpaque == 0 {
			part = part[:min(len(part), opaqueSize)]
		}
		switch string(part) {
		case "data", "url", "file_data", "image_url", "audio_url", "encrypted_content", "signature", "thoughtSignature":
			untilOpaque = 2 // The colon comes between.
		}
		size += len(part) + 1
	}
	return size - 1
}

// A rate relates the sizes of a model's recent requests to the tokens that it reported for them.
type rate struct {
	bytes, input, cacheRead float64
	model                   string // the one that last answered to its name
}

// estimate returns the input of a request whose [textSize] is size.
func (r rate) estimate(size int) Tokens {
	if r.input == 0 {
		return Tokens{Input: int64(size / bytesPerToken)}
	}
	input := float64(size) * max(r.input/r.bytes, 1.0/maxBytesPerToken)
	return Tokens{Input: int64(input), CacheRead: int64(input * r.cacheRead / r.input)}
}

// rates has the rate of each provider's models. Tokenizers differ severalfold, above all those of local models.
type rates struct {
	mu sync.Mutex
	of map[[2]string]rate
}

func (r *rates) get(call Record) (_ rate, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, known := r.of[[2]string{call.Provider, call.Sent}]
	return found, known
}

// lastModel returns the model that has last answered to a call's name, or "".
func (r *rates) lastModel(call Record) string {
	found, _ := r.get(call)
	return found.model
}

// learn takes in the model that has answered a call, and its reported tokens, if any. Each call lessens the weight of those before it.
func (r *rates) learn(call Record, answered string, size int, t Tokens) {
	const kept = 0.9
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.of == nil || len(r.of) == maxRates {
		r.of = make(map[[2]string]rate)
	}
	key := [2]string{call.Provider, call.Sent}
	now := r.of[key]
	if t.Input > 0 {
		now.bytes, now.input, now.cacheRead = now.bytes*kept+float64(size), now.input*kept+float64(t.Input), now.cacheRead*kept+float64(min(t.CacheRead, t.Input))
	}
	now.model = cmp.Or(answered, now.model)
	r.of[key] = now
}

// estimateInput returns the input of a call whose provider has not reported it.
func (c *call) estimateInput() Tokens {
	size, mayBeAnyModel := textSize(c.body), !c.to.official() && c.to.Transport == nil
	if _, known := c.client.rates.get(c.tally.Record); !known && mayBeAnyModel && c.API.countPath != "" && size >= worthCounting {
		c.client.rates.learn(c.tally.Record, "", size, Tokens{Input: c.countTokens()})
	}
	r, _ := c.client.rates.get(c.tally.Record)
	return r.estimate(size)
}

// countTokens asks the provider for the tokens of the call's input, by Anthropic's route, which llama.cpp has beside
// OpenAI's API too. It returns zero if it gets no quick answer.
func (c *call) countTokens() int64 {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) // The call's own has usually ended.
	defer cancel()
	body := c.body
	if c.API == OpenAI {
		body = asAnthropicRequest(gjson.ParseBytes(body))
	}
	resp, err := c.post(ctx, c.to.endpointURL(c.API.countPath, ""), body)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	return min(gjson.GetBytes(reply, "input_tokens").Int(), math.MaxUint32)
}

// asAnthropicRequest returns a request with the text and the functions of one in either of OpenAI's protocols. It is fit only to be counted.
func asAnthropicRequest(request gjson.Result) []byte {
	type object = map[string]any
	texts, tools := []string{request.Get("instructions").Str}, []object{}
	for _, item := range append(request.Get("input").Array(), request.Get("messages").Array()...) {
		texts = append(texts, item.Get("arguments").Str, item.Get("output").Str, item.Get("tool_calls.#.function.arguments").String())
		for _, part := range item.Get("content").Array() {
			texts = append(texts, cmp.Or(part.Str, part.Get("text").Str))
		}
	}
	for _, tool := range request.Get(`tools.#(type=="function")#`).Array() {
		if nested := tool.Get("function"); nested.Exists() {
			tool = nested
		}
		tools = append(tools, object{"name": tool.Get("name").Str, "description": tool.Get("description").Str, "input_schema": tool.Get("parameters").Value()})
	}
	body, _ := json.Marshal(object{ // What was JSON always encodes.
		"model": request.Get("model").Str, "tools": tools, "messages": []object{{"role": "user", "content": strings.Join(texts, "\n")}},
	})
	return body
}
