package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

const chatAPI = "/agents/-/snapshots/default/chat/api"

// A run is the stream of one Giselle request.
type run []object

func (s *server) run(t *testing.T, path string, body object) run {
	t.Helper()
	if path != chatAPI {
		body["type"] = "agent.run"
	}
	r := s.request(t, "POST", path, marshal(body))
	if r.status != 200 || strings.Contains(r.body, ":null") {
		t.Fatalf("%v: %d %s", body, r.status, r.body)
	}
	tb.Equal(t, "type", r.header.Get("Content-Type"), "application/x-ndjson; charset=utf-8")
	return r.lines(t)
}

// field joins one field of all lines of a type.
func (r run) field(lineType, name string) (text string) {
	for _, line := range r {
		if line["type"] == lineType {
			text += fmt.Sprint(line[name])
		}
	}
	return text
}

func (r run) text() string    { return r.field("message", "content") }
func (r run) session() string { return r.field("init", "session_id") }
func (r run) sandbox() string { return r.field("sandbox", "sandbox_id") }

func (r run) shape() string {
	var types []string
	for _, line := range r {
		types = append(types, fmt.Sprint(line["type"]))
	}
	return strings.Join(slices.Compact(types), " ")
}

func TestGiselleSession(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	first := s.run(t, "/agent-api/run", object{"message": " SHELL echo kept > note; cat note ", "document": " the text "})
	tb.Equal(t, "lines", first.shape(), "relay.session sandbox init tool_use tool_result message snapshot result")
	tb.Equal(t, "the last line", first[len(first)-1], object{"type": "result", "status": "success"})
	tb.Contains(t, "parameters", first.field("tool_use", "parameters"), "echo kept")
	tb.Equal(t, "tool ids", first.field("tool_result", "tool_id"), first.field("tool_use", "tool_id"))
	tb.Equal(t, "the result", first.field("tool_result", "status")+strings.TrimSpace(first.field("tool_result", "output")), "successkept")

	resumed := s.run(t, chatAPI, object{"message": "RECALL", "session_id": first.session(), "sandbox_id": first.sandbox()})
	tb.Equal(t, "memory", resumed.text(), "First prompt: SHELL echo kept > note; cat note\n\nDocument:\nthe text")
	tb.Equal(t, "deltas", strings.ReplaceAll(resumed.field("message", "delta"), "true", ""), "")

	fresh := s.run(t, "/agent-api/run/", object{"message": "RECALL", "sandbox_id": first.sandbox()})
	tb.Equal(t, "a new conversation", fresh.text(), "First prompt: RECALL")
	tb.Equal(t, "its sandbox", fresh.sandbox(), first.sandbox())
	tb.Contains(t, "its files", s.run(t, chatAPI, object{"message": "SHELL cat note", "session_id": fresh.session()}).text(), "kept")

	tb.Equal(t, "what it has changed", s.request(t, "GET", "/v1/chats/"+fresh.session()+"/diff", "").body, "")
	tb.Contains(t, "a rewind", s.request(t, "POST", "/v1/chats/"+fresh.session()+"/rewind", `{"turn": 0}`).body, "sandbox_shared")

	retried := s.run(t, chatAPI, object{"message": "FLAKY 1 CUT " + unique(), "session_id": first.session()})
	tb.Equal(t, "text after a retry", retried.text(), tb.Greeting)

	failed := s.run(t, chatAPI, object{"message": "ERR401", "session_id": first.session()})
	tb.Equal(t, "lines", failed.shape(), "relay.session sandbox init snapshot stderr result")
	tb.Equal(t, "status", failed.field("result", "status"), "error")
	if text := failed.field("stderr", "content"); !strings.HasPrefix(text, "[error] ") || !strings.Contains(text, "scripted 401") {
		t.Errorf("stderr is %q", text)
	}

	s.request(t, "DELETE", "/v1/chats/"+first.session(), "")
	tb.Equal(t, "the other chat keeps the sandbox", s.request(t, "GET", "/v1/chats/"+fresh.session()+"/files/note", "").body, "kept\n")
	s.request(t, "DELETE", "/v1/chats/"+fresh.session(), "")
}

func TestGiselleBadRequests(t *testing.T) {
	t.Parallel()
	s := newServer(t, "SANDBOX_SNAPSHOT_ID=snap_from_env", "ANTHROPIC_API_KEY=")
	const run, start = "/agent-api/run", `{"type": "agent.run", "message": "hi"`
	for _, c := range []struct {
		path, body string
		status     int
		want       []string
	}{
		{run, `{`, 400, []string{`"ok":false`, `"errorCode":"INVALID_RESPONSE"`, `"error":{`}},
		{run, `{"message": "hi"}`, 400, []string{"agent.run"}},
		{run, `{"type": "agent.run", "message": " ", "document": "d"}`, 400, []string{"blank"}},
		{run, `{"type": "agent.run", "message": 5}`, 400, []string{"message"}},
		{run, start + `, "session_id": ""}`, 400, []string{"session_id"}},
		{run, start + `, "session_id": "s1"}`, 404, []string{"NOT_FOUND", "session", "s1"}},
		{run, start + `, "sandbox_id": "sbx_1"}`, 404, []string{"sbx_1"}},
		{run, start + `, "snapshot_id": " "}`, 404, []string{"snap_from_env"}},
		{run, start + `, "snapshot_id": "default", "agent_type": "claude"}`, 500, []string{"Missing required environment variable: ANTHROPIC_API_KEY"}},
		{"/agent-api/nope", `{}`, 404, []string{"NOT_FOUND"}},
		{chatAPI, `nope`, 400, []string{`{"error":`}},
		{chatAPI, `{"message": " "}`, 400, []string{"blank"}},
		{chatAPI, `{"message": "hi", "sandbox_id": " ", "files": 1}`, 422, []string{`"path":["sandbox_id"]`, `"path":["files"]`}},
		{chatAPI, `{"message": "hi", "snapshot_id": "snap_from_body"}`, 404, []string{"snap_from_body"}},
		{"/agents/a/snapshots/snap_from_path/chat/api", `{"message": "hi", "snapshot_id": " "}`, 404, []string{"snap_from_path"}},
	} {
		r := s.request(t, "POST", c.path, c.body, "Authorization", adminKey)
		tb.Equal(t, c.body, r.status, c.status)
		tb.Contains(t, c.body, r.body, c.want...)
	}
	tb.Equal(t, "chats", s.request(t, "GET", "/v1/chats", "").body, `{"chats":[]}`+"\n")
	tb.Equal(t, "sandboxes", s.entries(t, "sandboxes"), 0)
}

func TestGiselleBusySandbox(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	tb.Check(t, sendError(t, chat, "SLOW 5000"))
	tb.Equal(t, "status", s.request(t, "POST", chatAPI, marshal(object{"message": "hi", "sandbox_id": chat.SandboxID})).status, 409)
	tb.Check(t, chat.Delete(t.Context()))
	tb.Equal(t, "chats", s.request(t, "GET", "/v1/chats", "").body, `{"chats":[]}`+"\n")
	tb.Equal(t, "sandboxes", s.entries(t, "sandboxes"), 0)
}
