package aisdk

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/fault"
)

// A page is what assistant-ui's transport adds to useChat's body. Whoever has the page can choose it.
type page struct {
	instructions string
	tools        []tools.Client // nil if the body is not that transport's
}

// readPage knows that transport by its "tools", which it always sends. In any other body, "system" is the app's own field.
func readPage(body []byte) (p page) {
	if p.tools = pageTools(gjson.GetBytes(body, "tools")); p.tools != nil {
		p.instructions = gjson.GetBytes(body, "system").Str
	}
	return p
}

// pageTools reads a map of names to {description?, parameters}. It returns nil for anything else, such as a chat's "tools".
func pageTools(byName gjson.Result) []tools.Client {
	if !byName.IsObject() {
		return nil
	}
	list := []tools.Client{}
	byName.ForEach(func(name, tool gjson.Result) bool {
		schema := tool.Get("parameters")
		if !schema.IsObject() {
			list = nil
			return false
		}
		list = append(list, tools.Client{Name: name.Str, Description: tool.Get("description").Str, InputSchema: json.RawMessage(schema.Raw)})
		return len(list) <= tools.MaxClientTools // One more is enough to be refused.
	})
	return list
}

// check refuses a tool that the agent would not get.
func (p page) check(has tools.Set) error {
	for _, tool := range p.tools {
		if !has.WebMCP && !slices.ContainsFunc(has.Client, func(own tools.Client) bool { return own.Name == tool.Name }) {
			return fault.Forbidden.New("webmcp_off", "The page has the tool %.60q. Add it to the chat's tools.client, or set tools.webmcp, which lets a page add its own.", tool.Name)
		}
	}
	return nil
}

// after returns change, followed by that of the page's tools.
func (p page) after(change func(*chat.Chat)) func(*chat.Chat) {
	if p.tools == nil {
		return change
	}
	return func(c *chat.Chat) {
		if change != nil {
			change(c)
		}
		if c.Settings.Tools.WebMCP {
			c.Settings.Tools.Page = p.tools
		}
	}
}
