package gemini

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/driver"
)

// An update is the body of a session/update notification.
type update struct {
	SessionUpdate string
	Content       json.RawMessage      // one block in a chunk, a list in a tool call
	Meta          struct{ Retry bool } `json:"_meta"`

	ToolCallID, Title, Kind, Status string
	Locations                       []struct{ Path string }
}

func (u update) text() string {
	var block struct{ Text string }
	_ = json.Unmarshal(u.Content, &block) // Only text is shown.
	return block.Text
}

var mcpTitle = regexp.MustCompile(`^(\S+) \((.+) MCP Server\)$`)

// started describes a tool call. Gemini CLI sends no arguments, so they are
// taken from its title and locations.
func (u update) started() event.ToolStarted {
	tool, _, _ := strings.Cut(u.ToolCallID, "__")
	kind, input := event.OtherTool, driver.Object{"description": u.Title}
	switch mcp := mcpTitle.FindStringSubmatch(u.Title); {
	case u.Kind == "execute":
		kind, input = event.Command, driver.Object{"command": u.Title}
	case u.Kind == "edit":
		kind, input["path"] = event.Edit, ""
	case mcp != nil:
		tool, kind, input = mcp[2]+"."+mcp[1], event.MCP, driver.Object{}
	}
	if len(u.Locations) > 0 {
		input["path"] = u.Locations[0].Path
	}
	return event.ToolStarted{ID: u.ToolCallID, Name: tool, Kind: kind, Input: driver.JSON(input)}
}

func (u update) finished() event.ToolFinished {
	var parts []struct {
		Type, Path string
		Content    struct{ Text string }
	}
	_ = json.Unmarshal(u.Content, &parts) // A tool may have no output.
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = part.Content.Text; part.Type == "diff" {
			texts[i] = "Wrote " + part.Path
		}
	}
	return event.ToolFinished{ID: u.ToolCallID, Output: strings.Join(texts, "\n"), IsError: u.Status == "failed"}
}
