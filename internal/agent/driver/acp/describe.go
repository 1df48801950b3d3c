package acp

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
)

// MCP is not the protocol's. It is the kind that a quirk gives a call to an MCP tool, whose name is then "server.tool".
const MCP = "mcp"

func (t *Turn) kind(c *call) event.ToolKind {
	switch {
	case t.mcpName(c) != "":
		return event.MCP
	case c.Kind == "execute":
		return event.Command
	case c.Kind == "edit", c.Kind == "delete", c.Kind == "move":
		return event.Edit
	case c.Kind != "": // The protocol lets an agent leave it out.
	case c.writes():
		return event.Edit
	case c.command() != "":
		return event.Command
	}
	return event.OtherTool
}

// writes reports whether a call has a diff, or a file and new text for it.
func (c *call) writes() bool {
	return slices.ContainsFunc(c.Content, func(p Part) bool { return p.Type == "diff" }) || len(c.paths()) > 0 &&
		slices.ContainsFunc(slices.Collect(maps.Keys(c.input())), newTextKey.MatchString)
}

var newTextKey = regexp.MustCompile(`(?i)^(contents?|file_?text|new_?(str|string|text)|edits)$`)

// describe returns a call as an event. Approval rules read the input of a command or an edit, so those keys are berth's.
func (t *Turn) describe(c *call) event.ToolStarted {
	tool := event.ToolStarted{ID: c.ToolCallID, Name: cmp.Or(t.mcpName(c), c.Name, c.firstTitle, c.Kind, "tool"), Kind: t.kind(c), ParentID: c.parent, Diff: c.edit.Diff}
	input := c.input()
	switch tool.Kind {
	case event.Command:
		dropKeys(input, "command", "cwd", "service")
		input["command"] = driver.JSON(cmp.Or(c.command(), c.Title))
		if dir := c.text("workdir", "directory", "dir_path", "cwd"); dir != "" {
			input["cwd"] = driver.JSON(dir)
		}
		if background := input["is_background"]; string(background) == "true" {
			input["background"] = background
		}
	case event.Edit:
		dropKeys(input, "command", "cwd", "path", "changes")
		paths := c.paths()
		input["path"] = driver.JSON(append(paths, "")[0])
		if len(paths) > 1 {
			changes := make([]driver.Object, len(paths))
			for i, path := range paths {
				changes[i] = driver.Object{"path": path}
			}
			input["changes"] = driver.JSON(changes)
		}
	case event.OtherTool:
		if len(input) == 0 && c.Title != "" {
			input["description"] = driver.JSON(c.Title)
		}
	}
	if tool.Input = c.RawInput; tool.Kind != event.MCP || tool.Input == nil {
		tool.Input = driver.JSON(input)
	}
	return tool
}

func (c *call) input() map[string]json.RawMessage {
	input := make(map[string]json.RawMessage)
	_ = safejson.Unmarshal(c.RawInput, &input) // It may have none.
	return input
}

// dropKeys deletes all that a decoder would take for one of keys.
func dropKeys(input map[string]json.RawMessage, keys ...string) {
	for name := range input {
		if slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, name) }) {
			delete(input, name)
		}
	}
}

// text returns the first string that the input has under one of keys.
func (c *call) text(keys ...string) (text string) {
	input := c.input()
	for _, key := range keys {
		if json.Unmarshal(input[key], &text) == nil && text != "" {
			break
		}
	}
	return text
}

// plainWord matches what a shell takes as it is.
var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// command returns the line of shell in the input, or "".
func (c *call) command() string {
	var words []string
	if safejson.Unmarshal(c.input()["command"], &words) != nil {
		return c.text("command", "cmd")
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = driver.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

// paths returns the files that an edit names.
func (c *call) paths() (paths []string) {
	seen := map[string]bool{"": true}
	add := func(path string) {
		if !seen[path] {
			seen[path], paths = true, append(paths, path)
		}
	}
	for _, location := range c.Locations {
		add(location.Path)
	}
	for _, part := range c.Content {
		add(part.Path)
	}
	if paths == nil {
		add(c.text("file_path", "filePath", "path"))
	}
	return paths
}

var (
	// markedMCP matches the name that most agents give an MCP tool.
	markedMCP = regexp.MustCompile(`^mcp__(.+?)__(.+)$`)
	// afterServer matches what follows the name of its server in the others.
	afterServer = regexp.MustCompile(`^(?:__|: |[_./:-])([\w.-]+)$`)
)

// mcpName returns "server.tool" for a call to an MCP tool, and otherwise "". The protocol does not mark those.
// Either name may have the separator in it, so the longest server that fits is taken.
func (t *Turn) mcpName(c *call) string {
	if c.Kind == MCP {
		return c.Name
	}
	marked := markedMCP.FindStringSubmatch(c.Name)
	if marked == nil && slices.Contains([]string{"execute", "edit", "delete", "move"}, c.Kind) {
		return ""
	}
	name := cmp.Or(c.Name, c.firstTitle)
	var server, tool string
	for _, s := range t.s.agent.Servers {
		for _, prefix := range []string{"", "mcp_", "mcp__"} {
			rest, ok := strings.CutPrefix(name, prefix+s.Name)
			if match := afterServer.FindStringSubmatch(rest); ok && match != nil && len(s.Name) > len(server) && (marked == nil || strings.HasPrefix(rest, "__")) {
				server, tool = s.Name, match[1]
			}
		}
	}
	switch {
	case server != "":
		return server + "." + tool
	case marked != nil:
		return marked[1] + "." + marked[2]
	}
	return ""
}
