package codex

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
)

// An item is a ThreadItem: one step of a turn. Type says which fields are set.
type item struct {
	Type, ID, Status string

	Text      string
	Summary   []string
	ClientID  string
	Questions []struct {
		Title   string
		Options []string
	}

	Command          string
	AggregatedOutput string
	ExitCode         *int

	Changes []change

	Server, Tool string
	Arguments    json.RawMessage
	Result       struct{ Content driver.Content }
	Error        struct{ Message string }

	Query, Path, Prompt string

	Kind, AgentThreadID, AgentPath string
	ReceiverThreadIDs              []string
}

func parseItem(raw json.RawMessage) item {
	var it item
	_ = safejson.Unmarshal(raw, &it) // Ignore type mismatches: other items may reuse these field names.
	return it
}

// started describes the item, if it is the use of a tool.
func (it item) started() (event.ToolStarted, bool) {
	tool := func(name string, kind event.ToolKind, input any) (event.ToolStarted, bool) {
		return event.ToolStarted{ID: it.ID, Name: name, Kind: kind, Input: driver.JSON(input)}, true
	}
	switch it.Type {
	case "commandExecution":
		return tool("exec_command", event.Command, driver.Object{"command": script(it.Command)})
	case "fileChange":
		input := driver.Object{"path": ""}
		changes := make([]driver.Object, len(it.Changes))
		for i, c := range it.Changes {
			changes[i] = driver.Object{"path": c.Path, "kind": c.Kind.Type, "diff": c.Diff}
			if c.Kind.MovePath != "" {
				changes[i]["move_path"] = c.Kind.MovePath
			}
			input["path"] = it.Changes[0].Path
		}
		input["changes"] = changes
		return tool("apply_patch", event.Edit, input)
	case "mcpToolCall":
		return tool(it.Server+"."+it.Tool, event.MCP, it.Arguments)
	case "webSearch":
		return tool("web_search", event.OtherTool, driver.Object{"query": it.Query})
	case "imageView":
		return tool("view_image", event.OtherTool, driver.Object{"path": it.Path})
	case "collabAgentToolCall":
		return tool(it.Tool, event.OtherTool, driver.Object{"prompt": it.Prompt})
	}
	return event.ToolStarted{}, false
}

func (it item) finished() event.ToolFinished {
	var diffs strings.Builder
	for _, c := range it.Changes {
		diffs.WriteString(c.Diff)
	}
	if it.Status == "failed" && len(it.Changes) > 0 {
		it.Error.Message = "The edit could not be made."
	}
	return event.ToolFinished{
		ID:       it.ID,
		Output:   cmp.Or(it.AggregatedOutput, string(it.Result.Content), it.Error.Message, diffs.String()),
		IsError:  it.Status == "failed" || it.Status == "declined",
		ExitCode: it.ExitCode,
	}
}

// systemShell matches the shells that are not worth showing. The model may name any other program as its shell.
var systemShell = regexp.MustCompile(`^(/usr|/usr/local)?/bin/(ba|da)?sh$`)

// script returns what the model wrote, from the "/bin/bash -lc '…'" that Codex ran.
func script(command string) string {
	words, err := shellquote.Split(command)
	if err == nil && len(words) == 3 && systemShell.MatchString(words[0]) && (words[1] == "-lc" || words[1] == "-c") {
		return words[2]
	}
	return command
}
