package gemini

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
)

// An update is the body of a session/update notification.
type update struct {
	SessionUpdate string
	Content       json.RawMessage // one block in a chunk, a list in a tool call
	Meta          struct {
		Retry bool
		CLI   struct {
			MCP struct {
				Server string `json:"server_name"`
				Tool   string `json:"tool_name"`
			}
		} `json:"gemini-cli"`
	} `json:"_meta"`

	Used, Size driver.Count // tokens of the context

	ToolCallID, Title, Kind, Status string
	Locations                       []struct{ Path string }
}

func (u update) text() string {
	var block struct{ Text string }
	_ = safejson.Unmarshal(u.Content, &block) // Only text is shown.
	return block.Text
}

// started describes a tool call. Gemini CLI sends no arguments, so they are
// taken from its title and locations.
func (u update) started(servers []driver.MCPServer) event.ToolStarted {
	tool, _, _ := strings.Cut(u.ToolCallID, "__")
	kind, input := event.OtherTool, driver.Object{"description": u.Title}
	switch rest, mcp := strings.CutPrefix(tool, "mcp_"); {
	case mcp:
		tool, kind = mcpName(rest, servers), event.MCP
	case u.Kind == "execute":
		kind, input = event.Command, driver.Object{"command": u.Title}
		u.addPlace(input)
	case u.Kind == "edit":
		kind, input["path"] = event.Edit, ""
		var diffs []struct{ Type, OldText, NewText string }
		if safejson.Unmarshal(u.Content, &diffs) == nil && len(diffs) > 0 && diffs[0].Type == "diff" { // only when it asks for approval
			input["old_content"], input["content"] = diffs[0].OldText, diffs[0].NewText
		}
	}
	if len(u.Locations) > 0 {
		input["path"] = u.Locations[0].Path
	}
	return event.ToolStarted{ID: u.ToolCallID, Name: tool, Kind: kind, Input: driver.JSON(input)}
}

// explanation matches how Gemini CLI describes a command: its directory, the model's words for it, and whether it runs in the background.
var explanation = regexp.MustCompile(`(?s)^\[(?:in|current working directory) (.*?)\](?: \(.*\))?( \[background\])?$`)

// addPlace adds to a command's input where and how it runs.
func (u update) addPlace(input driver.Object) {
	var parts []struct{ Content struct{ Text string } }
	_ = safejson.Unmarshal(u.Content, &parts) // Not every update has an explanation.
	for _, part := range parts {
		if match := explanation.FindStringSubmatch(part.Content.Text); match != nil {
			if input["cwd"] = match[1]; match[2] != "" {
				input["background"] = true
			}
		}
	}
}

// mcpName turns "server_tool" into "server.tool". Either may have underscores of its own:
// the longest server that fits is taken.
func mcpName(joined string, servers []driver.MCPServer) string {
	server, _, _ := strings.Cut(joined, "_")
	for _, s := range servers {
		if len(s.Name) > len(server) && strings.HasPrefix(joined, s.Name+"_") {
			server = s.Name
		}
	}
	return strings.Replace(joined, server+"_", server+".", 1)
}

// finished describes the end of a tool call, given the exit code of the latest command, if that is known.
func (u update) finished(exitCode *int) event.ToolFinished {
	var parts []struct {
		Type, Path string
		Content    struct{ Text string }
	}
	_ = safejson.Unmarshal(u.Content, &parts) // A tool may have no output.
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = part.Content.Text; part.Type == "diff" {
			texts[i] = "Wrote " + part.Path
		}
	}
	f := event.ToolFinished{ID: u.ToolCallID, Output: strings.Join(texts, "\n"), IsError: u.Status == "failed"}
	if u.Kind == "execute" && exitCode != nil {
		f.ExitCode, f.IsError = exitCode, f.IsError || *exitCode != 0
		if f.Output == fmt.Sprint("Command exited with code: ", *exitCode) { // in place of no output
			f.Output = ""
		}
	}
	return f
}
