package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// sendMessage runs a turn for a whole message. each, if given, sees the events as they come.
func sendMessage(t *testing.T, chat *berth.Chat, m berth.Message, each ...func(event.Data)) turn {
	t.Helper()
	var events tb.Events
	for e, err := range chat.SendMessage(t.Context(), m) {
		tb.Check(t, err)
		events = append(events, e.Data)
		for _, f := range each {
			f(e.Data)
		}
	}
	return turn{events, tb.Only[event.TurnFinished](t, events)}
}

func planned(t *testing.T, chat *berth.Chat, text string, each ...func(event.Data)) turn {
	t.Helper()
	result := sendMessage(t, chat, berth.Message{Text: text, Mode: event.PlanMode}, each...)
	tb.Equal(t, text, result.Error, nil)
	return result
}

// Each CLI's session must come back from the mirror, both when it is new and when it is resumed.
func TestEachCLIPlansAndGoesOn(t *testing.T) {
	t.Parallel()
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		mark := unique()
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli, Instructions: mark})
		put(t, chat, "note", "read "+mark)
		tb.Contains(t, "a command", planned(t, chat, "SHELL cat note; echo x > note").Text(), "read "+mark, "Read-only file system")
		planned(t, chat, "WRITE /workspace/planned.txt second")

		listed := say(t, chat, "PLAN read; write")
		plans := tb.Of[event.PlanUpdated](listed.Events)
		tb.Equal(t, "notices", tb.Of[event.Notice](listed.Events), nil)
		tb.Equal(t, "updates", len(plans), 3)
		tb.Equal(t, "the second", plans[1].Steps, []event.PlanStep{{Text: "read", Status: event.StepCompleted}, {Text: "write", Status: event.StepInProgress}})
		request := scriptedModel.Last(mark)
		tb.Equal(t, "the session has both turns", request.Has("Read-only file system") && request.Has("planned.txt") && !request.Has("<earlier_turns>"), true)

		const schema = `{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"],"additionalProperties":false}`
		typed := sendMessage(t, chat, berth.Message{Text: `MISFIT 1 {"id": 9007199254740993}`, OutputSchema: json.RawMessage(schema)})
		tb.Equal(t, "the result", string(typed.Result), `{"id":9007199254740993}`)
		tb.Equal(t, "the tokens of both tries", typed.Usage.InputTokens, 200*callsForAPrompt(cli))
		typed = sendMessage(t, chat, berth.Message{Text: `MCP berth.submit_result {"result": "[9007199254740993]"}`, OutputSchema: json.RawMessage(`{"type":"array"}`)})
		tb.Equal(t, "a submitted result", string(typed.Result), `[9007199254740993]`)
		tb.Contains(t, "the files", say(t, chat, `SHELL echo "<$(cat note; ls)>" | tr '\n' ,; touch made`).Text(), "<read "+mark+"note>")
	})
}

func TestPlanModeChangesNoFile(t *testing.T) {
	t.Parallel()
	s, marker := sharedServer(t), tb.Marker()
	chat := s.chat(t, berth.ChatOptions{})
	put(t, chat, "note", "before")
	command := "SHELL echo x > ~/outside; cat ~/outside; rm note; (setsid sleep " + marker + " &) >/dev/null 2>&1"
	result := planned(t, chat, command, func(data event.Data) {
		if _, ok := data.(event.ToolStarted); ok {
			put(t, chat, "meanwhile", "the user's")
		}
	})
	tb.Contains(t, "its output", result.Text(), "x\n", "Read-only file system")
	tb.Equal(t, "processes left", tb.Sleepers(marker), 0)
	tb.Contains(t, "a service", planned(t, chat, `MCP berth.add_service {"name":"a","cmd":"touch","args":["a"]}`).Text(), "plan mode")
	tb.Equal(t, "the files", say(t, chat, "SHELL ls . ~/outside 2>/dev/null; touch next").Text(), "Tool said: .:\nmeanwhile\nnote\n")

	chat = s.chat(t, berth.ChatOptions{Approvals: berth.ApprovalsAlways})
	tb.Contains(t, "an edit, for which nobody is asked", planned(t, chat, "WRITE a.txt a").Text(), "plan mode")
}

func TestResults(t *testing.T) {
	t.Parallel()
	s, mark := sharedServer(t), unique()
	chat := s.chat(t, berth.ChatOptions{Instructions: mark, Tools: berth.Tools{Shell: new(false)}})
	ask := func(text string) turn {
		return sendMessage(t, chat, berth.Message{Text: text, OutputSchema: json.RawMessage(`{"type": ["integer", "null"]}`)})
	}
	tb.Equal(t, "after two corrections", string(ask("MISFIT 2 7").Result), "7")
	tb.Equal(t, "null", string(ask(`SAY "null"`).Result), "null")

	failed := ask(`RESULT "seven"`)
	tb.Equal(t, "the error", failed.Error.Code, "result_invalid")
	tb.Equal(t, "its result, corrections and tokens", []any{failed.Result == nil, len(tb.Of[event.Notice](failed.Events)), failed.Usage.InputTokens}, []any{true, 2, int64(300)})
	tb.Equal(t, "the model is told why", scriptedModel.Last(mark).Has(`want one of "integer, null"`), true)
	tb.Equal(t, "the next turn", say(t, chat, "RESULT 7").Result, nil)
	tb.Contains(t, "the tool, with no schema", say(t, chat, `MCP berth.submit_result {"result": "7"}`).Text(), "asks for no result")

	turns := tb.Must(s.Chat(t.Context(), chat.ID))(t).Turns
	for field, cause := range map[string]string{
		`"mode": "dream"`:                                                    "mode",
		`"output_schema": []`:                                                "output_schema",
		`"output_schema": {"type": "thing"}`:                                 "there is no type",
		`"output_schema": {"$ref": "http://a.test/b"}`:                       "must point within",
		`"output_schema": {"title": "` + strings.Repeat("a", 128<<10) + `"}`: "128 KiB",
	} {
		refusal := s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message": "TEXT", `+field+`}`)
		refusal.is(t, 422)
		tb.Contains(t, "the refusal", refusal.body, cause)
	}
	tb.Equal(t, "turns", tb.Must(s.Chat(t.Context(), chat.ID))(t).Turns, turns)
}

// berth runs such a command itself, since the CLI that asked has gone.
func TestALateApprovalStaysInPlanMode(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--idle-time=100ms")
	chat := s.chat(t, berth.ChatOptions{Approvals: berth.ApprovalsAlways})
	result := planned(t, chat, "SHELL touch made", func(data event.Data) {
		if paused, ok := data.(event.TurnPaused); ok {
			s.request(t, "POST", "/v1/chats/"+chat.ID+"/calls/"+paused.Calls[0], `{"approved": true}`).is(t, 200)
		}
	})
	tb.Contains(t, "its output", tb.Of[event.ToolFinished](result.Events)[0].Output, "Read-only file system")
	s.request(t, "GET", "/v1/chats/"+chat.ID+"/files/made", "").is(t, 404)
}

func TestResultInGo(t *testing.T) {
	t.Parallel()
	type report struct {
		ID    int64    `json:"id" jsonschema:"the row's key"`
		Notes []string `json:"notes,omitempty"`
	}
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	got := tb.Must(berth.Result[report](t.Context(), chat, berth.Message{Text: `RESULT {"id": 9007199254740993}`}))(t)
	tb.Equal(t, "a struct", got, report{ID: 9007199254740993})
	tb.Equal[any](t, "any value", tb.Must(berth.Result[any](t.Context(), chat, berth.Message{Text: "RESULT 1e2"}))(t), json.Number("1e2"))
	_, err := berth.Result[report](t.Context(), chat, berth.Message{Text: `RESULT {"notes": []}`})
	failure, _ := errors.AsType[*event.Failure](err)
	tb.Equal(t, "with a field missing", failure.Code, "result_invalid")
}

func TestRunPlansAndPrintsResults(t *testing.T) {
	t.Parallel()
	term := terminal{t, []string{"BERTH_URL=" + sharedServer(t).url}}
	listed := term.run("", "run", "--cli", "claude", "PLAN read; write").want(t, 0, "plan:\n  [x] read\n  [>] write\n")
	tb.Equal(t, "the tool behind the list is shown", strings.Contains(listed.stderr, "update_plan"), false)
	run := []string{"run", "--chat", listed.chat()}
	tb.Contains(t, "plan mode", term.run("", append(run, "--mode", "plan", "SHELL touch a")...).want(t, 0).stdout, "Read-only file system")

	file := filepath.Join(t.TempDir(), "schema.json")
	tb.Check(t, os.WriteFile(file, []byte(`{"type": "array"}`), 0o600))
	tb.Equal(t, "the result", term.run("", append(run, "--output-schema", file, "MISFIT 1 [1, 2]")...).want(t, 0, "This is no JSON.").stdout, "[1,2]\n")
	tb.Equal(t, "no result", term.run("", append(run, "--output-schema", `{"type": "array"}`, "TEXT")...).want(t, 1, "no valid result").stdout, "")
	term.run("", "run", "--output-schema", "{", "TEXT").want(t, 1, "is not JSON")
}

func TestASteerBringsItsFilesIntoPlanMode(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{Approvals: berth.ApprovalsAlways})
	// The command has the mirror remember that there is no such directory, and the call holds the turn until the steer waits.
	result := planned(t, chat, "SHELL ls uploads", func(data event.Data) {
		call, ok := data.(event.CallRequested)
		if !ok {
			return
		}
		if strings.Contains(string(call.Input), "ls uploads") {
			m := berth.Message{Text: "SHELL cat uploads/a.txt; touch b", Files: []berth.Attachment{{Name: "a.txt", Content: []byte("attached")}}}
			tb.Must(chat.Post(t.Context(), berth.Post{Message: m, WhenBusy: event.Steer}))(t)
		}
		s.request(t, "POST", "/v1/chats/"+chat.ID+"/calls/"+call.ID, `{"approved": true}`).is(t, 200)
	})
	tb.Contains(t, "the answer", result.Text(), "attached", "Read-only file system")
}

func TestOwnToolsGiveWayToAServerNamedBerth(t *testing.T) {
	t.Parallel()
	own := berth.MCPServer{Name: "berth", Command: "node", Args: []string{"-e", tb.EchoServer}}
	chat := sharedServer(t).chat(t, berth.ChatOptions{Tools: berth.Tools{MCP: []berth.MCPServer{own}}})
	tb.Contains(t, "the chat's", say(t, chat, `MCP berth.env {"name": "HOME"}`).Text(), "/home/agent")
	tb.Equal(t, "berth's", tb.Must(berth.Result[int](t.Context(), chat, berth.Message{Text: `MCP berth_builtin.submit_result {"result": "7"}`}))(t), 7)
}
