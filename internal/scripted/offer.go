package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/ident"
)

// Any agent may speak Chat Completions, so its tools are chosen by the names and schemas that its request offers.

// The names that agents give their tools and those tools' parameters, as [plain] has them. The likelier come first.
var (
	shellTools = []string{"bash", "runshellcommand", "shell", "shellcommand", "executecommand", "runcommand", "execcommand", "executebash", "runterminalcmd", "terminal"}
	writeTools = []string{"write", "writefile", "create", "createfile", "writetofile"}
	readTools  = []string{"read", "readfile", "view", "viewfile"}
	taskTools  = []string{"task", "agent", "subagent", "delegate"}
	todoTools  = []string{"todowrite", "writetodos", "todos"}

	commandKeys = []string{"command", "cmd", "script"}
	pathKeys    = []string{"filepath", "path", "absolutepath", "file", "filename", "targetfile"}
	contentKeys = []string{"content", "contents", "filetext", "text"}
	patchKeys   = []string{"patchtext", "patch", "input"}
	taskKeys    = []string{"prompt", "task", "message", "instructions"}
)

var workDirNote = regexp.MustCompile(`(?i)working (?:in the )?directory: (/.*)`)

// plain returns a name in lower case, with no punctuation.
func plain(name string) string { return strings.ToLower(punctuation.Replace(name)) }

var punctuation = strings.NewReplacer("_", "", "-", "", ".", "", ":", "")

// findTool returns the first tool that has one of these names. Failing that, one may have a prefix before it.
func (q *completionsRequest) findTool(names ...string) (declaration, bool) {
	for _, prefixed := range []bool{false, true} {
		for _, name := range names {
			for _, tool := range q.Tools {
				tool = tool.unwrapped()
				prefix, rest, _ := strings.Cut(tool.Name, "__")
				if plain(tool.Name) == plain(name) || prefixed && prefix != "mcp" && plain(rest) == plain(name) {
					return tool, true
				}
			}
		}
	}
	return declaration{Name: names[0]}, false
}

// findMCPTool returns a server's tool. Most agents put the server's name before the tool's.
func (q *completionsRequest) findMCPTool(server, tool string) (declaration, bool) {
	name := "mcp__" + server + "__" + tool
	if found, ok := q.findTool(name, server+tool); ok {
		return found, true
	}
	bare := slices.ContainsFunc(q.Tools, func(d declaration) bool { return d.unwrapped().Name == tool })
	if bare {
		name = tool
	}
	return declaration{Name: name}, bare
}

// workDir returns where the agent has last told the model that it works.
func (q *completionsRequest) workDir() string {
	for _, m := range slices.Backward(q.Messages) {
		if match := workDirNote.FindStringSubmatch(m.Content.String()); match != nil && m.Role != "tool" && m.Role != "assistant" {
			return match[1]
		}
	}
	return "/workspace"
}

// toolCall returns the use of the tool that fits. If none does it names a usual one, so that the agent shows how it refuses that.
func (q *completionsRequest) toolCall(c *call) object {
	tool, input := q.choose(c)
	use := object{"index": 0, "id": ident.New("call"), "type": "function"}
	if text, isText := input.(string); isText {
		use["type"], use["custom"] = "custom", object{"name": tool, "input": text}
	} else {
		use["function"] = object{"name": tool, "arguments": marshal(input)}
	}
	return use
}

// choose returns a tool's name and its arguments, which are a string for one that takes free text.
func (q *completionsRequest) choose(c *call) (name string, input any) {
	switch {
	case c.task != "":
		tool, _ := q.findTool(taskTools...)
		return tool.Name, fill(tool.Parameters, argument{taskKeys, c.task})
	case c.command != "":
		tool, _ := q.findTool(shellTools...)
		return tool.Name, fill(tool.Parameters, argument{commandKeys, c.command})
	case c.read != "":
		tool, _ := q.findTool(readTools...)
		return tool.Name, fill(tool.Parameters, argument{pathKeys, c.read})
	case c.path != "":
		return q.write(c)
	}
	tool, offered := q.findTool(c.tool)
	if c.server != "" {
		tool, offered = q.findMCPTool(c.server, c.tool)
	}
	if name = tool.Name; offered {
		return name, c.arguments
	}
	if bridge, ok := q.findTool("toolcall"); ok { // Qwen Code's way to the tools that it only lists.
		return bridge.Name, object{"name": name, "arguments": c.arguments}
	}
	return name, c.arguments
}

func (q *completionsRequest) write(c *call) (name string, input any) {
	tool, canWrite := q.findTool(writeTools...)
	if patcher, canPatch := q.findTool("applypatch"); canPatch && !canWrite {
		if patcher.Parameters == nil {
			return patcher.Name, c.patch()
		}
		return patcher.Name, fill(patcher.Parameters, argument{patchKeys, c.patch()})
	}
	file := c.path
	if !path.IsAbs(file) { // Some agents take no other.
		file = path.Join(q.workDir(), file)
	}
	return tool.Name, fill(tool.Parameters, argument{pathKeys, file}, argument{contentKeys, c.content})
}

func (q *completionsRequest) planCall(todos []todo) *call {
	tool, hasOwn := q.findTool(todoTools...)
	if _, hasBerths := q.findMCPTool("berth", "update_plan"); hasBerths || !hasOwn {
		return berthsPlanCall(todos)
	}
	schema := asObject(asObject(asObject(tool.Parameters["properties"])["todos"])["items"])
	items := make([]object, len(todos))
	for i, step := range todos {
		items[i] = fill(schema, argument{[]string{"content", "description", "text"}, step.text}, argument{[]string{"status"}, step.status})
		if items[i]["id"] != nil {
			items[i]["id"] = fmt.Sprint(i + 1)
		}
	}
	return &call{tool: tool.Name, arguments: json.RawMessage(marshal(object{"todos": items}))}
}

// An argument is a value for whichever of these parameters a tool has.
type argument struct {
	keys  []string
	value string
}

// fill returns an object that fits a schema: the given arguments, and harmless values for what else it requires.
func fill(schema object, given ...argument) object {
	properties, filled := asObject(schema["properties"]), object{}
	names := make(map[string]string) // by their plain forms
	for name := range properties {
		names[plain(name)] = name
	}
	for _, name := range asList(schema["required"]) {
		filled[fmt.Sprint(name)] = harmless(fmt.Sprint(name), asObject(properties[fmt.Sprint(name)]))
	}
	if name := names["runinbackground"]; name != "" { // The script needs the result.
		filled[name] = false
	}
	for _, arg := range given {
		key := arg.keys[max(slices.IndexFunc(arg.keys, func(key string) bool { return names[key] != "" }), 0)]
		name := cmp.Or(names[key], key)
		if filled[name] = arg.value; asObject(properties[name])["type"] == "array" { // a command's words
			filled[name] = []string{"bash", "-c", arg.value}
		}
	}
	return filled
}

// harmless returns a value for a parameter that the script says nothing about.
func harmless(name string, schema object) any {
	if choices := asList(schema["enum"]); len(choices) > 0 {
		return choices[max(slices.IndexFunc(choices, func(choice any) bool { return strings.Contains(fmt.Sprint(choice), "general") }), 0)]
	}
	switch schema["type"] {
	case "boolean":
		return false
	case "integer", "number":
		return cmp.Or(schema["default"], schema["minimum"], any(60_000)) // It is most often a time limit.
	case "array":
		return []any{}
	case "object":
		return fill(schema)
	}
	return cmp.Or(map[string]string{"subagent_type": "general", "priority": "medium", "name": "scripted"}[name], "A scripted task")
}
