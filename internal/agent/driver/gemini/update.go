package gemini

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/acp"
	"github.com/berth/berth/internal/base/safejson"
)

// meta is what Gemini CLI adds to an update.
type meta struct {
	Retry bool
	CLI   struct {
		MCP struct {
			Server string `json:"server_name"`
			Tool   string `json:"tool_name"`
		}
	} `json:"gemini-cli"`
}

func metaOf(u *acp.Update) (m meta) {
	_ = safejson.Unmarshal(u.Meta, &m) // Most have none.
	return m
}

// describe gives an update of a tool call what Gemini CLI leaves out: a name, arguments and an exit code.
func (t *turn) describe(u *acp.Update) {
	u.Name, _, _ = strings.Cut(u.ToolCallID, "__")
	if rest, ok := strings.CutPrefix(u.Name, "mcp_"); ok {
		u.Kind, u.Name = acp.MCP, mcpName(rest, t.servers)
	}
	if u.Locations = u.Locations[:min(len(u.Locations), 1)]; len(u.Locations) > 0 && len(u.Content) > 0 && u.Content[0].Type == "diff" {
		u.Content[0].Path = u.Locations[0].Path
	}
	isNew := !t.seen[u.ToolCallID]
	if isNew {
		t.seen[u.ToolCallID], t.latest, t.exit.Code = true, u.ToolCallID, nil
	}
	if isNew || u.SessionUpdate == acp.Permission {
		u.RawInput = driver.JSON(input(u))
	}
	switch {
	case u.SessionUpdate == acp.Permission:
		t.toApprove(u)
	case u.Status == acp.InProgress: // It says so before it applies its policy.
		u.Status = acp.Pending
	case u.Status == acp.Completed || u.Status == acp.Failed:
		t.describeEnd(u)
	}
}

// input returns a call's arguments, as far as its title, locations and content have them.
func input(u *acp.Update) driver.Object {
	input := driver.Object{"description": u.Title}
	switch {
	case u.Kind == "execute":
		input = driver.Object{"command": u.Title}
		addPlace(input, u.Content)
	case u.Kind == "edit" && u.SessionUpdate == acp.Permission && len(u.Content) > 0 && u.Content[0].Type == "diff":
		input["old_content"], input["content"] = cmp.Or(u.Content[0].OldText, new("")), u.Content[0].NewText
	}
	if len(u.Locations) > 0 {
		input["path"] = u.Locations[0].Path
	}
	return input
}

// toApprove adds to a call all that a decision needs.
func (t *turn) toApprove(u *acp.Update) {
	switch mcp := metaOf(u).CLI.MCP; {
	case mcp.Server != "": // The call's id has these names only in a form that can be cut short.
		u.Kind, u.Name = acp.MCP, mcp.Server+"."+mcp.Tool
		u.RawInput, t.arguments = t.arguments, nil
	case u.Kind == "edit" && len(u.Content) > 0:
		u.Content[0].OldText = nil // Its diffs are of whole files.
	case u.Kind != "execute" && u.Kind != "edit" && u.Kind != acp.MCP: // Such a tool needs a person at a terminal.
		u.Kind = acp.Unavailable
	}
}

func (t *turn) describeEnd(u *acp.Update) {
	if u.Content == nil { // Earlier content was no output.
		u.Content = acp.Content{}
	}
	if u.Kind == "execute" && t.exit.Code != nil {
		u.RawOutput = driver.JSON(driver.Object{"exitCode": *t.exit.Code})
		if u.Content.Text() == fmt.Sprint("Command exited with code: ", *t.exit.Code) { // in place of no output
			u.Content = acp.Content{}
		}
	}
	if u.ToolCallID == t.current {
		u.Content, t.current, t.answer = acp.Content{{Text: cmp.Or(u.Content.Text(), t.answer)}}, "", ""
	}
}

// explanation matches how Gemini CLI describes a command: its directory, the model's words for it, and whether it runs in the background.
var explanation = regexp.MustCompile(`(?s)^\[(?:in|current working directory) (.*?)\](?: \(.*\))?( \[background\])?$`)

// addPlace adds to a command's input where and how it runs.
func addPlace(input driver.Object, content acp.Content) {
	for _, part := range content {
		if match := explanation.FindStringSubmatch(acp.Content{part}.Text()); match != nil {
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
