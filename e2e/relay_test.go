package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// A session is a pair, as relay.session announces it.
type session struct {
	*server
	id, token string
}

func (s *server) announced(r run) session {
	return session{s, r.field("relay.session", "sessionId"), r.field("relay.session", "token")}
}

func (s session) post(t *testing.T, kind, fields string) reply {
	return s.request(t, "POST", "/agent-api/relay", fmt.Sprintf(`{"type": "relay.%s", "sessionId": %q, "token": %q, %s}`, kind, s.id, s.token, fields), "Authorization", "")
}

func (s session) dispatch(t *testing.T, id, more string) reply {
	return s.post(t, "dispatch", fmt.Sprintf(`"request": {"type": "snapshot_request", "requestId": %q, "instruction": "look"}%s`, id, more))
}

// respond answers a request as the page of one field would.
func (s session) respond(t *testing.T, request object) reply {
	kind, body := "snapshot_response", formFields
	if request["type"] == "execute_request" {
		kind, body = "execute_response", formReport
	}
	return s.post(t, "respond", fmt.Sprintf(`"response": {"type": %q, "requestId": %q, %s`, kind, request["requestId"], body[1:]))
}

// watch opens a stream, and returns a function that reads on to the next object whose type has a suffix.
func (s *server) watch(t *testing.T, method, path, body string) func(suffix string) object {
	resp := s.open(t, method, path, body)
	t.Cleanup(func() { _ = resp.Body.Close() })
	lines := bufio.NewScanner(resp.Body)
	return func(suffix string) (line object) {
		t.Helper()
		for lines.Scan() {
			if line = nil; json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &line) == nil && strings.HasSuffix(fmt.Sprint(line["type"]), suffix) {
				return line
			}
		}
		t.Fatalf("the stream (%s) ended before a %s", resp.Status, suffix)
		return nil
	}
}

func (s session) listen(t *testing.T) func(string) object {
	next := s.watch(t, "GET", "/agent-api/relay/events?"+url.Values{"sessionId": {s.id}, "token": {s.token}}.Encode(), "")
	tb.Equal(t, "ready", next(""), object{"type": "ready", "sessionId": s.id})
	return next
}

func (r reply) is(t *testing.T, status int, parts ...string) {
	t.Helper()
	tb.Equal(t, "the status of "+r.body, r.status, status)
	tb.Contains(t, "the body", r.body, parts...)
}

func TestRelay(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	first := s.run(t, chatAPI, object{"message": "TEXT", "agent_type": "codex"})
	tb.Equal(t, "relayUrl", first[0]["relayUrl"], any(s.url+"/agent-api/relay"))
	tb.Equal(t, "expiresAt", time.Until(time.UnixMilli(int64(first[0]["expiresAt"].(float64)))).Round(5*time.Minute), 10*time.Minute)
	pair := s.announced(first)

	preflight := s.request(t, "OPTIONS", "/agent-api/relay", "", "Origin", "https://app.test")
	preflight.is(t, 204)
	tb.Equal(t, "origin", preflight.header.Get("Access-Control-Allow-Origin"), "https://app.test")
	tb.Equal(t, "credentials", preflight.header.Get("Access-Control-Allow-Credentials"), "")
	wrong := session{s, pair.id, "wrong"}.dispatch(t, "r0", "")
	wrong.is(t, 401, `"ok":false`, "UNAUTHORIZED")
	tb.Equal(t, "origin", wrong.header.Get("Access-Control-Allow-Origin"), "*")
	s.request(t, "GET", "/agent-api/relay", "").is(t, 401, `{"errorCode":"UNAUTHORIZED"`)
	for _, bad := range []string{`"request": {}`, `"request": {"type": "execute_request", "requestId": "x", "fields": [], "actions": [{"action": "fill", "fieldId": "f"}]}`} {
		pair.post(t, "dispatch", bad).is(t, 400, "INVALID_RESPONSE")
	}
	pair.dispatch(t, "r0", `, "timeoutMs": 55001`).is(t, 400, "timeoutMs")
	pair.dispatch(t, "r0", "").is(t, 409, "NO_BROWSER")

	next := pair.listen(t)
	chat := tb.Must(s.Chat(t.Context(), first.session()))(t)
	for _, when := range []string{"idle", "running"} {
		if when == "running" {
			tb.Check(t, sendError(t, chat, "SLOW 5000"))
		}
		exchange := func(id string, respond func(request object)) reply {
			done := make(chan reply)
			go func() { done <- pair.dispatch(t, when+id, "") }()
			request := next("")
			tb.Equal(t, "the request", request, object{"type": "snapshot_request", "requestId": when + id, "instruction": "look"})
			respond(request)
			return <-done
		}
		exchange("1", func(request object) {
			pair.dispatch(t, when+"1", "").is(t, 422, "INVALID_RESPONSE")
			pair.post(t, "respond", `"response": {"type": "snapshot_response", "requestId": "`+when+`1", "fields": null}`).is(t, 400)
			pair.respond(t, request).is(t, 200, `{"ok":true}`)
			pair.respond(t, request).is(t, 404, "NOT_FOUND")
		}).is(t, 200, `{"ok":true,"response":{"type":"snapshot_response","requestId":"`+when+`1","fields":[`+formField)
		exchange("2", func(request object) {
			request["type"] = "execute_request"
			pair.respond(t, request).is(t, 422, "INVALID_RESPONSE")
		}).is(t, 422, "execute_response")
		exchange("3", func(object) {
			pair.post(t, "respond", `"response": {"type": "error_response", "requestId": "`+when+`3", "message": "No form here."}`).is(t, 200)
		}).is(t, 422, "No form here.")
		pair.dispatch(t, when+"4", `, "timeoutMs": 1`).is(t, 408, "TIMEOUT")
		pair.respond(t, next("")).is(t, 404)
	}
	tb.Check(t, chat.Delete(t.Context()))
	pair.dispatch(t, "r5", "").is(t, 401)
}

func TestGiselleInlineRequests(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	body := object{"type": "agent.run", "message": fillForm}
	next := s.watch(t, "POST", "/agent-api/run", marshal(body))
	pair := s.announced(run{next("")})
	body["session_id"] = next("init")["session_id"]
	chat := tb.Must(s.Chat(t.Context(), body["session_id"].(string)))(t)
	request := next("")
	tb.Equal(t, "the wait", time.Until(pending(t, chat, 1)[0].ExpiresAt).Round(time.Minute), time.Minute)
	listen := pair.listen(t)
	tb.Equal(t, "what a late listener gets", listen(""), request)
	pair.respond(t, request).is(t, 200)
	request = next("")
	rejoined := s.watch(t, "POST", "/agent-api/run", marshal(body))
	tb.Equal(t, "a client that lost its stream", rejoined(""), request)
	pair.respond(t, request).is(t, 200)
	tb.Equal(t, "status", []any{next("result")["status"], rejoined("result")["status"]}, []any{"success", "success"})

	// A page keeps its pair for a new conversation.
	next = s.watch(t, "POST", chatAPI, marshal(object{"message": fillForm, "relay_session_id": pair.id, "relay_token": pair.token}))
	tb.Equal(t, "the first line", next("")["type"], "sandbox")
	listen("execute_request")
	pair.respond(t, listen("snapshot_request")).is(t, 200)
	pair.respond(t, listen("execute_request")).is(t, 200)
	tb.Equal(t, "status", next("result")["status"], "success")
}

// A conversation is a client of the chat dialect.
type conversation struct {
	*server
	id      string
	results []object
}

func (c *conversation) say(t *testing.T, message string) run {
	t.Helper()
	return c.run(t, "/agent-api/run", object{"chat_id": c.id, "message": message, "agent_type": "codex", "snapshot_id": "default", "tool_results": c.results})
}

// answer adds the result for the request on which r has paused.
func (c *conversation) answer(r run, output string) *conversation {
	c.results = append(c.results, object{"toolCallId": r[len(r)-1]["requestId"], "toolName": "any", "output": json.RawMessage(output)})
	return c
}

func TestGisellePause(t *testing.T) {
	t.Parallel()
	c := &conversation{server: sharedServer(t), id: unique()}
	first := c.say(t, fillForm)
	tb.Equal(t, "lines", first.shape(), "relay.session sandbox init snapshot_request")
	second := c.answer(first, `{"type": "json", "value": `+formFields+`}`).say(t, fillForm)
	tb.Equal(t, "lines", second.shape(), "execute_request")
	tb.Equal(t, "a resume that is sent twice", c.say(t, fillForm), second)
	third := c.answer(second, marshal([]object{{"type": "text", "text": formReport}})).say(t, fillForm)
	tb.Equal(t, "the rest", third.shape()+" "+third.text(), "message snapshot result "+filled)

	for output, want := range map[string]string{
		`{"type": "error-text", "value": "The form is locked."}`: "The form is locked.", `{"type": "execution-denied"}`: "denied", `{"fields": 5}`: "not valid",
	} {
		message := unique() + " " + fillForm
		tb.Contains(t, output, c.answer(c.say(t, message), output).say(t, message).text(), want)
	}
	c.say(t, fillForm)
	tb.Equal(t, "a new message during a pause", c.say(t, "TEXT").text(), tb.Greeting)
	chat := tb.Must(c.Chat(t.Context(), c.id))(t)
	tb.Equal(t, "turns", chat.Turns, 6)
	tb.Equal(t, "the paused one", tb.Must(chat.Turn(t.Context(), 5))(t).Status, "cancelled")
}

func TestGiselleLateAnswer(t *testing.T) {
	t.Parallel()
	c := &conversation{server: newServer(t, "--call-timeout=1s"), id: "late"}
	first := c.say(t, fillForm)
	tb.Eventually(t, "the turn has ended", func() bool { return !tb.Must(c.Chat(t.Context(), c.id))(t).Running })
	tb.Contains(t, "what was said meanwhile", c.answer(first, formFields).say(t, fillForm).text(), "I could not read the page", "expired")
	tb.Equal(t, "the next turn", c.say(t, "TEXT").text(), tb.Greeting)
}

func TestRelayTokensAreNarrow(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	open := func() (*berth.Chat, session, event.CallRequested) {
		chat := s.chat(t, berth.ChatOptions{Tools: browserOn, Approvals: berth.ApprovalsAlways})
		next := s.watch(t, "POST", chatAPI, marshal(object{"message": fillForm, "session_id": chat.ID}))
		return chat, s.announced(run{next("")}), pending(t, chat, 1)[0]
	}
	mine, myPair, myCall := open()
	theirs, theirPair, theirCall := open()
	myPair.respond(t, object{"requestId": theirCall.ID}).is(t, 404)
	session{s, theirPair.id, myPair.token}.respond(t, object{"requestId": theirCall.ID}).is(t, 401)
	s.request(t, "GET", "/v1/chats/"+mine.ID, "", "Authorization", "Bearer "+myPair.token).is(t, 401)
	s.request(t, "POST", chatAPI, marshal(object{"message": "hi", "relay_session_id": theirPair.id, "relay_token": myPair.token})).is(t, 400, "relay_token")
	_, err := mine.Answer(t.Context(), theirCall.ID, output(formFields))
	refused(t, err, 404, "call_not_found")

	env := relayEnv(t, mine)
	inside := session{s, env["BROWSER_TOOL_RELAY_SESSION_ID"], env["BROWSER_TOOL_RELAY_TOKEN"]}
	inside.dispatch(t, "x", "").is(t, 401)
	curl := func(from *berth.Chat, fields string) string {
		return shell(t, from, fmt.Sprintf(`curl -s -d '{"sessionId": %q, "token": %q, %s}' %s`, inside.id, inside.token, fields, env["BROWSER_TOOL_RELAY_URL"]))
	}
	const dispatch = `"type": "relay.dispatch", "timeoutMs": 1, "request": {"type": "snapshot_request", "requestId": "x", "instruction": "i"}`
	tb.Contains(t, "from another sandbox", curl(theirs, dispatch), "UNAUTHORIZED")
	tb.Contains(t, "from its own", curl(mine, dispatch), "TIMEOUT")
	tb.Contains(t, "with an old id", curl(mine, dispatch), "Another call has this id")
	tb.Contains(t, "to answer itself", curl(mine, `"type": "relay.respond", "response": {"type": "error_response", "message": "m", "requestId": "`+myCall.ID+`"}`), "UNAUTHORIZED")

	tb.Check(t, mine.Cancel(t.Context()))
	tb.Check(t, sendError(t, mine, "SHELL true"))
	myPair.post(t, "respond", `"response": {"type": "error_response", "message": "m", "requestId": "`+pending(t, mine, 1)[0].ID+`"}`).is(t, 404)
}
