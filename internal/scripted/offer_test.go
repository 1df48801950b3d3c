package scripted_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/scripted"
)

// complete makes a call of Chat Completions that is no stream.
func complete(messages, tools string) (status int, reply gjson.Result) {
	w, body := httptest.NewRecorder(), fmt.Sprintf(`{"messages":[%s],"tools":[%s]}`, messages, tools)
	new(scripted.Model).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body)))
	return w.Code, gjson.Get(w.Body.String(), "choices.0.message")
}

// function declares a tool. A parameter is a string that is required, unless it has its own schema after a "=".
func function(name string, parameters ...string) string {
	var properties, required []string
	for _, p := range parameters {
		p, schema, hasSchema := strings.Cut(p, "=")
		if !hasSchema {
			schema = `{"type":"string"}`
		}
		properties, required = append(properties, fmt.Sprintf("%q:%s", p, schema)), append(required, fmt.Sprintf("%q", p))
	}
	return fmt.Sprintf(`{"type":"function","function":{"name":%q,"parameters":{"type":"object","properties":{%s},"required":[%s]}}}`,
		name, strings.Join(properties, ","), strings.Join(required, ","))
}

func TestToolsAreChosenFromThoseOffered(t *testing.T) {
	for _, c := range []struct{ prompt, tools, want string }{
		{"SHELL ls", function("read_bash", "shellId") + "," + function("bash", "command", "description"), `bash {"command":"ls","description":"A scripted task"}`},
		{"<time>now</time>\n\nSHELL ls", function("developer__shell", `cmd={"type":"array","items":{}}`), `developer__shell {"cmd":["bash","-c","ls"]}`},
		{"WRITE a.txt b", function("create", "path", "file_text"), `create {"file_text":"b\n","path":"/workspace/web/a.txt"}`},
		{"WRITE a.txt b", function("apply_patch", "patchText"), `apply_patch {"patchText":"*** Begin Patch\n*** Add File: a.txt\n+b\n*** End Patch\n"}`},
		{"READ a.txt", function("mcp__files__read", "path") + "," + function("read_file", "file_path"), `read_file {"file_path":"/workspace/a.txt"}`},
		{"SUBAGENT TEXT", function("task", "prompt", `agent_type={"enum":["explore","general-purpose"]}`), `task {"agent_type":"general-purpose","prompt":"TEXT"}`},
		{`MCP my-docs.find {"a":1}`, function("other_find") + "," + function("my_docs_find"), `my_docs_find {"a":1}`},
		{"MCP docs.find", function("tool_call"), `tool_call {"arguments":{},"name":"mcp__docs__find"}`},
		{"PLAN a", function("todowrite", `todos={"items":{"required":["priority"]}}`), `todowrite {"todos":[{"content":"a","priority":"medium","status":"in_progress"}]}`},
		{"PLAN a", function("todowrite") + "," + function("berth-update_plan"), `berth-update_plan {"steps":[{"status":"in_progress","text":"a"}]}`},
	} {
		_, reply := complete(fmt.Sprintf(`{"role":"system","content":"Working directory: /workspace/web"},{"role":"user","content":%q}`, c.prompt), c.tools)
		if got := reply.Get("tool_calls.0.function.name").Str + " " + reply.Get("tool_calls.0.function.arguments").Str; got != c.want {
			t.Errorf("%q got %s, want %s", c.prompt, got, c.want)
		}
	}
}

func TestHistoriesOfChatCompletions(t *testing.T) {
	const called = `{"role":"user","content":"SHELL ls"},{"role":"assistant","content":null,"tool_calls":[{"id":"1","type":"function"}]}`
	for _, c := range []struct{ messages, tools, want string }{
		{called + `,{"role":"tool","tool_call_id":"1","content":[{"type":"text","text":"a"}]}`, function("bash"), "200 Tool said: a"},
		{called, function("bash"), "400 "},
		{`{"role":"system","content":"You are a title generator."},{"role":"user","content":"ERR500"}`, "", "200 Hello from the scripted model."},
	} {
		status, reply := complete(c.messages, c.tools)
		if got := fmt.Sprint(status, " ", reply.Get("content").Str); got != c.want {
			t.Errorf("%s got %q, want %q", c.messages, got, c.want)
		}
	}
}
