package cloud

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Claude Code takes the gateway for Anthropic, and uses betas that the clouds refuse. This file leaves of a request
// what the pinned version sends when it speaks to a cloud itself.

var (
	bedrockBetas = []string{
		"context-1m-2025-08-07", "interleaved-thinking-2025-05-14", "per-turn-control-2026-07-01", "thinking-token-count-2026-05-13",
	}
	vertexBetas = append([]string{"claude-code-20250219", effortBeta, searchBeta}, bedrockBetas...)
)

const (
	effortBeta = "effort-2025-11-24"
	searchBeta = "web-search-2025-03-05" // which only Vertex still asks for
)

// datedModels are the aliases that only Anthropic knows.
var datedModels = map[string]string{
	"claude-haiku-4-5":  "claude-haiku-4-5-20251001",
	"claude-sonnet-4-5": "claude-sonnet-4-5-20250929",
	"claude-opus-4-5":   "claude-opus-4-5-20251101",
}

// splitDate returns a model's name at Anthropic in two parts. Newer ones have no date.
func splitDate(model string) (name, date string) {
	if dated, ok := datedModels[model]; ok {
		model = dated
	}
	if i := len(model) - len("-20060102"); i > 0 && strings.HasPrefix(model[i:], "-20") {
		return model[:i], model[i+1:]
	}
	return model, ""
}

// takeBetas removes the header of betas from a call, and returns those that are known.
func (c *call) takeBetas(known []string) (betas []string) {
	for beta := range strings.SplitSeq(strings.Join(c.Header.Values("Anthropic-Beta"), ","), ",") {
		if beta = strings.TrimSpace(beta); slices.Contains(known, beta) {
			betas = append(betas, beta)
		}
	}
	c.Header.Del("Anthropic-Beta")
	return betas
}

// adaptClaude makes the changes that both clouds need to a call's URL and header, and returns those for its body.
// firstVersion is the cloud's name for the API's version of 2023.
func (c *call) adaptClaude(request gjson.Result, firstVersion string) members {
	pairs := slices.DeleteFunc(strings.Split(c.URL.RawQuery, "&"), func(pair string) bool { return pair == "beta=true" })
	c.URL.RawQuery = strings.Join(pairs, "&")

	version := c.Header.Get("Anthropic-Version")
	if c.Header.Del("Anthropic-Version"); version == "" || version == "2023-06-01" {
		version = firstVersion
	}
	changes := members{"anthropic_version": quote(version), "anthropic_beta": "", "context_management": ""}
	tools := readTools(request.Get("tools"))
	if strings.Contains(c.body, `"tool_addition"`) || strings.Contains(c.body, `"tool_removal"`) {
		changes["messages"] = tools.takeChanges(request.Get("messages"))
	}
	if len(tools.order) > 0 {
		changes["tools"] = tools.offered()
	}
	return changes
}

// A toolbox follows a conversation's tools. At Anthropic some are deferred, and messages add and remove them.
// A cloud is given only the outcome.
type toolbox struct {
	order       []string
	definitions map[string]gjson.Result
	hidden      map[string]bool
}

func readTools(declared gjson.Result) *toolbox {
	b := &toolbox{definitions: make(map[string]gjson.Result), hidden: make(map[string]bool)}
	for _, tool := range declared.Array() {
		b.hidden[b.define(tool)] = tool.Get("defer_loading").Bool()
	}
	return b
}

func (b *toolbox) define(tool gjson.Result) (name string) {
	if name = tool.Get("name").Str; !b.definitions[name].Exists() {
		b.order = append(b.order, name)
	}
	b.definitions[name] = tool
	return name
}

// takeChanges applies the blocks that change the tools, and returns the messages without them.
func (b *toolbox) takeChanges(messages gjson.Result) string {
	var kept []string
	for _, message := range messages.Array() {
		blocks := message.Get("content").Array()
		var rest []string
		for _, block := range blocks {
			if !b.apply(block) {
				rest = append(rest, block.Raw)
			}
		}
		if len(rest) == len(blocks) {
			kept = append(kept, message.Raw)
		} else if len(rest) > 0 || message.Get("output_config").Exists() {
			kept = append(kept, members{"content": list(rest)}.applyTo(message))
		}
	}
	return list(kept)
}

// apply reports whether a block is a change of the tools.
func (b *toolbox) apply(block gjson.Result) bool {
	kind := block.Get("type").Str
	if !block.IsObject() || kind != "tool_addition" && kind != "tool_removal" {
		return false
	}
	name := block.Get("tool.name").Str
	if definition := block.Get("tool.definition"); definition.Exists() {
		name = b.define(definition)
	}
	b.hidden[name] = kind == "tool_removal"
	return true
}

func (b *toolbox) offered() string {
	var tools []string
	for _, name := range b.order {
		if !b.hidden[name] {
			tools = append(tools, members{"defer_loading": ""}.applyTo(b.definitions[name]))
		}
	}
	return list(tools)
}
