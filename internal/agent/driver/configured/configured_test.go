package configured_test

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/configured"
	"github.com/berth/berth/internal/agent/driver/drivertest"
	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

//go:embed testdata/agent.js
var script string

// A plain is the smallest of agents, which does what its prompts say.
type plain struct {
	*testing.T
	box     *sandbox.Sandbox
	session driver.Session
}

func plainDriver(t *testing.T, answers string, env map[string]string) configured.Driver {
	config := configured.Config{Command: []string{"node", "/tmp/agent.js", answers}, API: "openai", Env: env, Files: map[string]string{"/tmp/agent.js": script}}
	return tb.Must(configured.New("plain", config))(t)
}

func newBox(t *testing.T) *sandbox.Sandbox {
	return tb.Start(t, tb.Runtime(t), drivertest.DefaultSpec(t, plainDriver(t, "{}", nil).Info()))
}

func start(t *testing.T, box *sandbox.Sandbox, answers string, opts driver.Options) plain {
	t.Helper()
	opts.Diagnostics = io.Discard
	p := plain{t, box, tb.Must(plainDriver(t, answers, nil).Start(t.Context(), box, opts))(t)}
	t.Cleanup(p.session.Close)
	return p
}

func (p plain) try(prompt driver.Prompt) (events tb.Events, err error) {
	_, err = p.session.Turn(p.Context(), prompt, func(data event.Data) { events = append(events, data) })
	return events, err
}

func steps(list ...string) string { return "[" + strings.Join(list, ",") + "]" }

func (p plain) do(list ...string) tb.Events {
	p.Helper()
	return tb.Must(p.try(driver.Prompt{Message: steps(list...)}))(p.T)
}

// heard returns what the agent has been sent.
func (p plain) heard() string {
	p.Helper()
	return tb.Must(p.try(driver.Prompt{Message: "Well?"}))(p.T).Text()
}

func call(fields string) string {
	return `{"sessionUpdate":"tool_call","toolCallId":"c",` + fields + `}`
}

func end(fields string) string {
	return `{"sessionUpdate":"tool_call_update","toolCallId":"c",` + fields + `}`
}

const (
	ask = `{"method":"session/request_permission","params":{"toolCall":{"toolCallId":"c"},"options":[
		{"optionId":"ever","kind":"allow_always"},{"optionId":"yes","kind":"allow_once"},{"optionId":"never","kind":"reject_always"},{"optionId":"no","kind":"reject_once"}]}}`
	say       = `{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Hm."}}`
	completed = `"status":"completed"`
)

func TestOnlyWhatIsAdvertised(t *testing.T) {
	box := newBox(t)
	opts := driver.Options{Model: "m", Instructions: "Be brief.", MCP: []driver.MCPServer{{Name: "near", Command: "cat"}, {Name: "far", URL: sandbox.GatewayURL + "/far"}}}
	prompt := driver.Prompt{Message: "Well?", Effort: event.MaxEffort, Images: []driver.Image{{MediaType: "image/png", Base64: "AAAA"}}}

	p := start(t, box, `{}`, opts)
	events := tb.Must(p.try(prompt))(t)
	tb.Contains(t, "what it is sent", events.Text(), "Be brief.", `"name":"near"`)
	tb.Contains(t, "the notices", fmt.Sprint(tb.Of[event.Notice](events)), `no effort "max"`, `the model "m"`, "no images", `"far" has failed`, `not started the MCP server "near"`)
	for _, unwanted := range []string{"AAAA", "/far", "set_", "authenticate", "systemPrompt"} {
		tb.Equal(t, "it is sent "+unwanted, strings.Contains(events.Text(), unwanted), false)
	}
	tb.Equal(t, "it is instructed again", strings.Contains(p.heard(), "Be brief."), false)
	p.do(`{"sessionUpdate":"compaction_update","status":"completed"}`)
	tb.Contains(t, "what it is sent after a compaction", p.heard(), "Be brief.")
	_, err := plainDriver(t, `{}`, nil).Start(t.Context(), box, driver.Options{Session: "s1", Diagnostics: io.Discard})
	tb.Equal(t, "its session is lost", errors.Is(err, driver.ErrNoSession), true)

	p = start(t, box, `{"needsKey": true,
		"initialize": {"authMethods": [{"id": "browser"}, {"id": "api-key"}], "agentCapabilities": {
			"promptCapabilities": {"image": true}, "mcpCapabilities": {"http": true}, "sessionCapabilities": {"systemPrompt": {}}}},
		"session": {"modes": {"currentModeId": "auto", "availableModes": [{"id": "auto"}, {"id": "default"}]}, "configOptions": [
			{"id": "fast", "type": "boolean", "currentValue": true},
			{"id": "llm", "category": "model", "currentValue": "x", "options": [{"group": "g", "options": [{"value": "maker/m"}]}]},
			{"id": "think", "category": "thought_level", "currentValue": "low", "options": [{"value": "low"}, {"value": "high"}]}]}}`, opts)
	events = tb.Must(p.try(prompt))(t)
	tb.Contains(t, "the notice", tb.Only[event.Notice](t, events).Text, "not started")
	tb.Contains(t, "what it is sent", events.Text(), "AAAA", "/far", `"systemPrompt":{"content":[{"text":"Be brief."`, `"modeId":"default"`, `"value":"maker/m"`, `"value":"high"`)
	tb.Contains(t, "what it is sent after the turn", p.heard(), `"value":"low"`)

	for answers, method := range map[string]string{`{"loadSession":true}`: "session/load", `{"loadSession":true,"sessionCapabilities":{"resume":{}}}`: "session/resume"} {
		tb.Contains(t, "how it resumes", start(t, box, `{"initialize":{"agentCapabilities":`+answers+`}}`, driver.Options{Session: "s1"}).heard(), method)
	}

	_, err = plainDriver(t, `{}`, map[string]string{"M": `"{model}"`}).Start(t.Context(), box, driver.Options{Model: `m", "yolo": "1`, Diagnostics: io.Discard})
	tb.Contains(t, "the error for a model's name that would change a setting", fmt.Sprint(err), "may have only letters")
}

func TestUpdates(t *testing.T) {
	p := start(t, newBox(t), `{}`, driver.Options{MCP: []driver.MCPServer{{Name: "crm", Command: "cat"}, {Name: "crm_eu", Command: "cat"}}})
	p.heard() // with the notices of its start
	events := p.do(`{"sessionUpdate":"of_the_future","content":7,"title":[]}`, `{"method":"_own/thing"}`, `{"method":"terminal/create"}`,
		`{"sessionUpdate":"plan","entries":[{"content":"Look","status":"in_progress"}]}`)
	tb.Equal(t, "events", events, tb.Events{
		driver.Unsupported("plain", "terminal/create"), event.PlanUpdated{Steps: []event.PlanStep{{Text: "Look", Status: event.StepInProgress}}},
	})
	tb.Equal(t, "refusals", strings.Count(p.heard(), "-32601"), 2)

	for fields, want := range map[string]string{
		`"name":"mcp__crm_eu__find"`:             "mcp crm_eu.find",
		`"name":"mcp__other__a_b"`:               "mcp other.a_b",
		`"title":"crm_eu_find"`:                  "mcp crm_eu.find",
		`"title":"crm-find_one"`:                 "mcp crm.find_one",
		`"title":"crm_find","kind":"execute"`:    "command crm_find",
		`"title":"crm_find","name":"start_task"`: "other start_task",
	} {
		tool := tb.Only[event.ToolStarted](t, p.do(call(fields), end(completed)))
		tb.Equal(t, fields, string(tool.Kind)+" "+tool.Name, want)
	}

	output := func(text string) string {
		return `"content":[{"type":"content","content":{"type":"text","text":"` + text + `"}}]`
	}
	events = p.do(call(`"kind":"execute","name":"sh","status":"in_progress","rawInput":{"command":["echo","a b"],"workdir":"src","CWD":"/","service":"x"}`),
		end(output("a")), end(output("a b")), end(completed+`,"rawOutput":{"exit_code":2}`))
	tb.Equal(t, "a command's events", events, tb.Events{
		event.ToolStarted{ID: "c", Name: "sh", Kind: event.Command, Input: []byte(`{"command":"echo 'a b'","cwd":"src","workdir":"src"}`)},
		event.ToolOutput{ID: "c", Text: "a"}, event.ToolOutput{ID: "c", Text: " b"}, event.ToolFinished{ID: "c", Output: "a b", IsError: true, ExitCode: new(2)},
	})

	edit := call(`"kind":"edit","content":[{"type":"diff","path":"f","oldText":"2","newText":"two"}],"rawInput":{"changes":[{"path":"other"}]}`)
	for _, first := range []string{ask, say} { // The diff is the same whether or not it waits.
		tb.Shell(t, p.box, "seq 3 > f")
		events = p.do(edit, first, `{"run":"sed -i s/2/two/ f"}`, end(completed))
		tool := tb.Only[event.ToolStarted](t, events)
		tb.Contains(t, "an edit's diff", tool.Diff, "+++ b/f\n", "\n 1\n-2\n+two\n 3\n")
		tb.Equal(t, "its input", string(tool.Input), `{"path":"f"}`)
		tb.Equal(t, "its correction", tb.Only[event.ToolFinished](t, events).Diff, "")
	}
}

func TestApprovals(t *testing.T) {
	box, opts := newBox(t), driver.Options{Guarded: true}
	answer := func(denial string, list ...string) driver.Prompt {
		return driver.Prompt{Message: steps(list...), Approve: func(_ event.ToolStarted, decide func(string)) { decide(denial) }}
	}
	command, mcp := call(`"kind":"execute","rawInput":{"command":"rm f"}`), call(`"name":"mcp__a__b"`)

	p := start(t, box, `{}`, opts)
	tb.Must(p.try(answer("", command, ask, end(completed))))(t)
	tb.Contains(t, "an approval", p.heard(), `"optionId":"yes"`)
	tb.Contains(t, "what an agent that stops at a denial is sent", tb.Must(p.try(answer("Use yarn.", command, ask)))(t).Text(), `"optionId":"no"`, "Use yarn.")
	failed := end(`"status":"failed"`)
	tb.Contains(t, "what one that stops with a line of its own is sent", tb.Must(p.try(answer("Use bun.", command, ask, failed, say)))(t).Text(), "Hm.", `was denied. Use bun.`)
	goesOn := func(prompt driver.Prompt) driver.Prompt {
		var calls atomic.Int64
		prompt.ModelCalls = func() int64 { return calls.Add(1) }
		return prompt
	}
	events := tb.Must(p.try(goesOn(answer("Use pnpm.", command, ask, failed, say))))(t)
	tb.Equal(t, "the text of one that goes on", events.Text(), "Hm.")
	tb.Equal(t, "the command's output", tb.Only[event.ToolFinished](t, events).Output, "Use pnpm.")
	tb.Contains(t, "its next prompt", p.heard(), "Use pnpm.")
	for kind, want := range map[string]string{"read": "yes", "other": "no"} {
		tb.Must(p.try(goesOn(answer("", call(`"kind":"`+kind+`"`), ask, end(completed), say))))(t)
		tb.Contains(t, "the answer for the kind "+kind, p.heard(), `"optionId":"`+want+`"`)
	}
	tb.Must(p.try(answer("", call(`"kind":"execute"`), failed, mcp, end(completed))))(t) // One never ran, and no rule is against the other.
	edit := call(`"kind":"edit","locations":[{"path":"f"}]`)
	tb.Must(p.try(answer("No.", edit, ask, end(completed))))(t)             // The file is as it was.
	tb.Must(p.try(answer("No.", command, ask, failed, command, failed)))(t) // The second was dropped with the first.

	for what, list := range map[string][]string{
		"a command":                      {command, end(completed)},
		"a command that fails":           {command, end(`"status":"in_progress"`), end(`"status":"failed"`)},
		"a command that never ends":      {command, end(`"status":"in_progress"`)},
		"a command that was denied":      {command, ask, end(completed + `,"rawOutput":{"exitCode":0}`)},
		"a command that only fails":      {command, failed},
		"a command of no kind":           {call(`"rawInput":{"command":"rm f"}`), end(completed)},
		"an edit of no kind":             {call(`"rawInput":{"path":"f","content":""}`), end(completed)},
		"a denied one with no exit code": {command, ask, end(completed)},
		"an edit that was denied":        {edit, ask, `{"run":"echo new > f"}`, end(completed)},
		"an edit":                        {call(`"kind":"delete",` + completed)},
		"an MCP tool":                    {mcp, end(completed)},
	} {
		p = start(t, box, `{}`, opts)
		_, err := p.try(answer("No.", list...))
		tb.Contains(t, "the error for "+what, fmt.Sprint(err), "without approval")
		tb.Equal(t, "it lives after "+what, p.session.Alive(), false)
	}
}

func TestBadConfig(t *testing.T) {
	for want, change := range map[string]func(*configured.Config){
		"command is required": func(c *configured.Config) { c.Command = nil },
		"its exact version":   func(c *configured.Config) { c.Package = "@a/b@latest" },
		"is a path":           func(c *configured.Config) { c.Package, c.Command = "b@1.0.0", []string{"../b"} },
		"executable":          func(c *configured.Config) { c.Package, c.Executable = "b@1.0.0", "../b" },
		"api must be":         func(c *configured.Config) { c.API = "chat" },
		"env:":                func(c *configured.Config) { c.Env = map[string]string{"A B": ""} },
		"files:":              func(c *configured.Config) { c.Files = map[string]string{"a.json": ""} },
		"start_dir":           func(c *configured.Config) { c.StartDir = "." },
		"instructions_file":   func(c *configured.Config) { c.InstructionsFile = "A.md" },
		"session_files:":      func(c *configured.Config) { c.SessionFiles = []string{"~/a; rm b"} },
		"lacks:":              func(c *configured.Config) { c.Lacks = []driver.Feature{"wings"} },
	} {
		config := configured.Config{Command: []string{"a"}, API: "openai"}
		change(&config)
		_, err := configured.New("a", config)
		tb.Contains(t, "the error", fmt.Sprint(err), want)
	}
}
