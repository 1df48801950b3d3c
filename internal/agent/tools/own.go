package tools

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/tools/mcpserver"
)

// The names of berth's own tools, which the server carries out itself.
const (
	AddService     = "add_service"
	RestartService = "restart_service"
	ServiceLog     = "service_log"
	AskUser        = "ask_questions" // Gemini CLI hides every tool that is named ask_user, as its own is.
	UpdatePlan     = "update_plan"
	SubmitResult   = "submit_result"
	ReadSkill      = "read_skill"
)

// The MCP server that offers them has the first of these names, unless one of the chat's has it.
const (
	ownServer      = "berth"
	spareOwnServer = "berth_builtin"
)

const maxOwnUse = 256 << 10 // bytes of input

// An ownTool is one of berth's own tools.
type ownTool struct {
	name, description string
	schema            string // of its input, which is checked against it
	offered           func(Set, driver.Info) bool
	hidden            bool // Another event tells of each use, so a [Hider] hides the tool's.
}

var ownTools = []ownTool{
	{
		name: AddService, schema: serviceSchema, offered: withServices,
		description: "Start a program that must keep running, such as a dev server. It must stay in the foreground. It is restarted when it exits, " +
			"and comes back with the sandbox. Waits until it is ready or has failed, and returns the end of its log.",
	},
	{name: RestartService, schema: nameSchema, offered: withServices, description: "Restart a service, and wait until it is ready or has failed."},
	{name: ServiceLog, schema: nameSchema, offered: withServices, description: "Return a service's state and the end of its log."},
	{
		name: AskUser, schema: questionsSchema, offered: func(s Set, _ driver.Info) bool { return s.Questions }, hidden: true,
		description: "Ask the user one or more questions, and wait for the answers. Use it when you need a decision or a fact that only they have. " +
			"They can always answer in their own words, so offer no option for that.",
	},
	{
		name: UpdatePlan, schema: planSchema, offered: func(_ Set, cli driver.Info) bool { return !cli.HasPlanTool }, hidden: true,
		description: "Show the user your to-do list, for work that has several steps. Send the whole list each time that a step begins or ends, " +
			"with one step in progress at most.",
	},
	{
		name: SubmitResult, schema: resultSchema, offered: func(Set, driver.Info) bool { return true }, hidden: true,
		description: "Give the result, only if the message asks for one by a JSON Schema.",
	},
	{
		name: ReadSkill, schema: skillSchema, offered: func(s Set, _ driver.Info) bool { return s.Skills },
		description: "Return the SKILL.md of one of the skills that your instructions list, or another of its files.",
	},
}

const (
	nameSchema      = `{"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}`
	questionsSchema = `{"type": "object", "required": ["questions"], "properties": {"questions": {"type": "array", "items": {
		"type": "object", "required": ["question"], "properties": {
			"question": {"type": "string"},
			"header": {"type": "string", "description": "A label of a word or two."},
			"options": {"type": "array", "items": {"type": "object", "required": ["label"], "properties": {"label": {"type": "string"}, "description": {"type": "string"}}}},
			"multiple": {"type": "boolean", "description": "Whether several options may be chosen."}}}}}}`
	serviceSchema = `{"type": "object", "required": ["name", "cmd"], "properties": {
		"name": {"type": "string", "description": "Such as dev. It replaces a service of that name."},
		"cmd": {"type": "string", "description": "The program alone, such as npm. No shell is involved."},
		"args": {"type": "array", "items": {"type": "string"}},
		"env": {"type": "object", "additionalProperties": {"type": "string"}},
		"cwd": {"type": "string", "description": "Absolute, or relative to /workspace."},
		"port": {"type": "integer", "description": "The port on which it will listen. It also gets this as PORT."}}}`
	planSchema = `{"type": "object", "required": ["steps"], "properties": {"steps": {"type": "array", "items": {
		"type": "object", "required": ["text", "status"], "properties": {
			"text": {"type": "string"},
			"status": {"type": "string", "enum": ["pending", "in_progress", "completed"]}}}}}}`
	skillSchema = `{"type": "object", "required": ["name"], "properties": {"name": {"type": "string"},
		"path": {"type": "string", "description": "Of a file in the skill's folder. By default, SKILL.md."}}}`
	// In a string, a large number keeps its digits on its way through a CLI.
	resultSchema = `{"type": "object", "required": ["result"], "properties": {"result": {"type": "string", "description": "The result, as JSON text."}}}`
)

func withServices(s Set, _ driver.Info) bool { return s.OffersServices() }

// OwnServer returns the name of the MCP server that offers berth's own tools.
func (s Set) OwnServer() string {
	if slices.ContainsFunc(s.MCP, func(server Server) bool { return server.Name == ownServer }) {
		return spareOwnServer
	}
	return ownServer
}

// own returns those of berth's own tools that a chat has on a CLI.
func (s Set) own(cli driver.Info) (list []Client) {
	for _, tool := range ownTools {
		if cli.Has(driver.Tools) && tool.offered(s, cli) {
			list = append(list, Client{Name: tool.name, Description: tool.description, InputSchema: json.RawMessage(tool.schema)})
		}
	}
	return list
}

// isHiddenOwn reports whether an MCP server's tool is one of berth's own whose events are hidden.
func isHiddenOwn(server, name string) bool {
	return (server == ownServer || server == spareOwnServer) && slices.ContainsFunc(ownTools, func(tool ownTool) bool { return tool.hidden && tool.name == name })
}

// OwnHandler serves the uses of berth's own tools. It calls use only for a tool that the chat has, with input
// that fits the tool's schema. The model reads the text that use returns, or else the error.
func (s Set) OwnHandler(cli driver.Info, use func(ctx context.Context, name string, input json.RawMessage) (string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var reply mcpserver.OwnReply
		used, err := readUse(http.MaxBytesReader(w, r.Body, maxOwnUse), s.own(cli))
		if err == nil {
			reply.Text, err = use(r.Context(), used.Name, used.Input)
		}
		if err != nil {
			reply.Error = err.Error()
		}
		_ = json.NewEncoder(w).Encode(reply)
	})
}
