package e2e

import (
	"bytes"
	"encoding/base64"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// cliPID prints the pid and start time of the oldest process after the guest.
const cliPID = `cut -d' ' -f1,22 /proc/$(ls /proc | grep '^[0-9]' | sort -n | sed -n 2p)/stat`

// callsForAPrompt counts the call by which Gemini CLI picks a model, if its chat names none.
func callsForAPrompt(cli berth.CLI) int64 {
	if cli == berth.Gemini {
		return 2
	}
	return 1
}

func TestConversation(t *testing.T) {
	t.Parallel()
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli})
		first := "TEXT " + unique()
		result := say(t, chat, first)
		tb.Equal(t, "text", result.Text(), tb.Greeting)
		tb.Equal(t, "input tokens", result.Usage.InputTokens, 100*callsForAPrompt(cli))
		tb.Equal(t, "notices of the CLI's own connections", result.notices(), "")
		process := shell(t, chat, cliPID)

		result = say(t, chat, "SHELL echo made > by-command; id -u; cat by-command")
		tb.Equal(t, "kind", tb.Only[event.ToolStarted](t, result.Events).Kind, event.Command)
		tb.Contains(t, "output", tb.Only[event.ToolFinished](t, result.Events).Output, "0\nmade")

		result = say(t, chat, "WRITE /workspace/by-edit some words")
		tb.Equal(t, "kind", tb.Only[event.ToolStarted](t, result.Events).Kind, event.Edit)
		tb.Equal(t, "files", shell(t, chat, "cat by-command /vercel/sandbox/by-edit"), "made\nsome words")

		var picture bytes.Buffer
		tb.Check(t, png.Encode(&picture, noise(64)))
		mark := unique()
		send(t, chat, berth.Message{Text: "TEXT " + mark, Files: []berth.Attachment{{Name: "photo", Content: picture.Bytes()}}})
		tb.Equal(t, "the model is shown an image", imagesIn(scriptedModel.Last(mark)), []string{base64.StdEncoding.EncodeToString(picture.Bytes())})
		tb.Equal(t, "and told of its file", scriptedModel.Last(mark).Has("/workspace/uploads/photo"), true)

		for range 6 {
			tb.Equal(t, "memory", say(t, chat, "RECALL").Text(), "First prompt: "+first)
		}
		tb.Equal(t, "the CLI's process after ten turns", shell(t, chat, cliPID), process)
	})
}

func TestCancel(t *testing.T) {
	t.Parallel()
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		s := sharedBinary(t)
		chat := s.chat(t, berth.ChatOptions{CLI: cli})
		tb.Check(t, chat.Cancel(t.Context())) // With no turn it does nothing.

		mark := unique()
		result := try(t, chat, "SLOW 5000 "+mark, once[event.TextDelta](func() {
			refused(t, sendError(t, chat, "TEXT"), 409, "turn_running", chat.ID)
			tb.Check(t, chat.Cancel(t.Context()))
			tb.Equal(t, "running after Cancel", tb.Must(s.Chat(t.Context(), chat.ID))(t).Running, false)
		}))
		tb.Equal(t, "status", result.Status, event.Cancelled)
		tb.Contains(t, "the partial answer", result.Text(), "w0")

		marker := tb.Marker()
		result = try(t, chat, "SHELL true; sleep "+marker, once[event.ToolStarted](func() {
			tb.Eventually(t, "the command runs", func() bool { return tb.Sleepers(marker) == 1 })
			tb.Check(t, chat.Cancel(t.Context()))
		}))
		tb.Equal(t, "status", result.Status, event.Cancelled)
		tb.Equal(t, "is_error", tb.Only[event.ToolFinished](t, result.Events).IsError, true)
		tb.Eventually(t, "the command has ended", func() bool { return tb.Sleepers(marker) == 0 })

		next := unique()
		tb.Equal(t, "the next turn", say(t, chat, "TEXT "+next).Text(), tb.Greeting)
		tb.Equal(t, "the model knows of the cancelled turn", scriptedModel.Last(next).Has(mark), true)
	})
}

// A cancel may come at any step between a message's arrival and its first event.
func TestCancelBeforeTheTurnBegins(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1")
	busy, chat := s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{})
	tb.Check(t, sendError(t, busy, "SLOW 5000"))
	sendAndCancel := func() {
		sent := make(chan error, 1)
		go func() { sent <- sendError(t, chat, "TEXT") }()
		for len(sent) == 0 {
			tb.Check(t, chat.Cancel(t.Context()))
		}
		refused(t, <-sent, 409, "cancelled")
	}
	for range 50 {
		sendAndCancel()
	}
	written := make(chan error, 1)
	go func() { written <- chat.WriteFile(t.Context(), "note", strings.NewReader("text")) }()
	tb.Eventually(t, "the upload is in the queue, ahead of any message", func() bool {
		return strings.Contains(s.request(t, "GET", "/metrics", "").body, "berth_sandboxes_waiting 1")
	})
	for range 50 {
		sendAndCancel()
	}
	tb.Equal(t, "turns", tb.Must(s.Chat(t.Context(), chat.ID))(t).Turns, 0)
	tb.Check(t, busy.Cancel(t.Context()))
	tb.Check(t, <-written)
}

func TestModelFailures(t *testing.T) {
	t.Parallel()
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli})
		mark := unique()
		result := try(t, chat, "ERR401 "+mark)
		result.failed(t, "model_auth", "scripted 401")
		tb.Equal(t, "calls with a refused key", len(scriptedModel.Requests(mark)), 1)
		tb.Equal(t, "notices", result.notices(), "")

		for message, code := range map[string]string{"ERR429": "model_rate_limited", "ERR503": "model_unavailable"} {
			result = try(t, chat, message+" "+mark) // The model counts failures by prompt, and the CLIs share it.
			result.failed(t, code, "scripted "+message[3:])
			tb.Equal(t, "retries", strings.Count(result.notices(), "Retry "), 4)
		}
		for _, failure := range []string{"ERR500", "CUT"} {
			result = say(t, chat, "FLAKY 2 "+failure+" "+mark)
			tb.Equal(t, "text after "+failure, result.Text(), tb.Greeting)
			tb.Equal(t, "retries", strings.Count(result.notices(), "Retry"), 2)
		}
		for _, failure := range []string{"CUT", "TRUNCATE"} {
			mark = unique()
			result = try(t, chat, failure+" "+mark)
			result.failed(t, "model_unavailable", "cut off")
			// Either can reach a CLI as a reset connection, and a busy one may drop what came just before.
			if !strings.HasPrefix("Hello from ", result.Text()) {
				t.Errorf("after %s, %q is more than one attempt's answer", failure, result.Text())
			}
			// Text is withdrawn only with such a notice, so the last attempt's stays.
			tb.Equal(t, "retries after "+failure, strings.Count(result.notices(), "Retry"), len(scriptedModel.Requests(mark))-1)
		}
		if cli == berth.Gemini { // which alone calls this a failure, and then a success
			try(t, chat, `SAY ""`).failed(t, "cli_error", "empty")
		}
		next := unique()
		say(t, chat, "TEXT "+next)
		tb.Equal(t, "the model knows of the cut turn", scriptedModel.Last(next).Has("TRUNCATE "+mark), true)
	})
}

func TestTurnOutlivesItsClient(t *testing.T) {
	t.Parallel()
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	tb.Check(t, sendError(t, chat, "SLOW 5"))
	for e, err := range chat.Follow(t.Context(), 0) {
		tb.Check(t, err)
		if finished, ok := e.Data.(event.TurnFinished); ok {
			tb.Equal(t, "status", finished.Status, event.Completed)
			break
		}
	}
}

// A command is silent for longer than the idle time, the stall limit and a proxy's patience.
func TestQuietWork(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--idle-time=200ms", "--stall-timeout=3s", "--keep-alive=100ms")
	proxy := newImpatientProxy(t, s.url, 2*time.Second)
	chat := tb.Must(proxy.client().NewChat(t.Context(), berth.ChatOptions{}))(t)
	before := proxy.dropped.Load()
	tb.Contains(t, "text", say(t, chat, "SHELL sleep 3.5; echo done").Text(), "done")
	tb.Equal(t, "connections dropped", proxy.dropped.Load(), before)
}

func TestMCPServer(t *testing.T) {
	t.Parallel()
	server := berth.MCPServer{Name: "my_echo", Command: "node", Args: []string{"/workspace/echo.js"}}
	chat := sharedServer(t).chat(t, berth.ChatOptions{Env: map[string]string{"COLOUR": "green"}, Tools: berth.Tools{MCP: []berth.MCPServer{server}}})
	tb.Check(t, chat.WriteFile(t.Context(), "echo.js", strings.NewReader(tb.EchoServer)))
	result := say(t, chat, `MCP my_echo.env {"name":"COLOUR"}`)
	tb.Equal(t, "name", tb.Only[event.ToolStarted](t, result.Events).Name, "my_echo.env")
	tb.Equal(t, "output", tb.Only[event.ToolFinished](t, result.Events).Output, "green")
}

// One server takes longer to start than any CLI would wait by itself, and one refuses its token.
func TestSlowAndRefusingMCPServers(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer refusing.Close()
	var chats []*berth.Chat
	for _, cli := range allCLIs { // They wait side by side.
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli, Tools: berth.Tools{MCP: []berth.MCPServer{
			{Name: "slow", Command: "node", Args: []string{"-e", tb.EchoServer, "slow", "40000"}}, {Name: "crm", URL: refusing.URL},
		}}})
		tb.Check(t, sendError(t, chat, `MCP slow.env {"name":"HOME"}`))
		chats = append(chats, chat)
	}
	for i, chat := range chats {
		var result turn
		for e, err := range chat.Follow(t.Context(), 0) {
			tb.Check(t, err)
			if result.Events = append(result.Events, e.Data); e.Data.Type() == "turn.finished" {
				break
			}
		}
		tb.Equal(t, string(allCLIs[i]), result.notices(), "The MCP server \"crm\" has failed, so its tools are missing. Its URL answered 401 Unauthorized.\n")
		tb.Equal(t, "output", tb.Only[event.ToolFinished](t, result.Events).Output, "/home/agent")
	}
}

// Codex hands a command back to the model after a while, and leaves it running.
func TestCancelSparesEarlierCommands(t *testing.T) {
	t.Parallel()
	chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: berth.Codex})
	marker := tb.Marker()
	tb.Contains(t, "output", tb.Only[event.ToolFinished](t, say(t, chat, "SHELL true; sleep "+marker).Events).Output, "Still running")
	try(t, chat, "SLOW 5000", once[event.TextDelta](func() { tb.Check(t, chat.Cancel(t.Context())) }))
	say(t, chat, "TEXT")
	tb.Equal(t, "commands running", tb.Sleepers(marker), 1)
}
