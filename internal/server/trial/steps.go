package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// The messages are the scripted model's keywords.
const (
	firstMessage = "TEXT and remember this"
	greeting     = "Hello from the scripted model."
	toolAnswer   = "Tool said:" // begins its reply to a tool's result
)

// Steps are all of a trial's.
var Steps = []Step{
	{
		Name: "Text", Vital: true, run: (*Trial).text,
		hint: "no call has reached the model. command must start it as an ACP agent, and api must be the one that it speaks.\n" +
			"command, env or files must give it {base_url} as its base URL and {api_key} as its key.",
	},
	{Name: "Usage", run: (*Trial).usage, hint: "check that command, env or files give it {base_url} for all its models."},
	{
		Name: "Command", run: (*Trial).command,
		hint: "check that command, env and files leave its shell tool on. The scripted model knows that only by the usual names.",
	},
	{
		Name: "Edit", run: (*Trial).edit,
		hint: "check that command, env and files leave its tool for writing files on. The scripted model knows that only by the usual names.",
	},
	{Name: "Cancel", run: (*Trial).cancel, hint: "try another version in package: no setting stands in for ACP's session/cancel."},
	{
		Name: "Resume", Needs: driver.Resume, run: (*Trial).resume,
		hint: `if it cannot load a session, add "resume" to lacks. Its chats then go on from a recap.`,
	},
	{
		Name: "MCP tool", Needs: driver.Tools, run: (*Trial).tool,
		hint: `if it does not start the MCP servers that ACP gives it, pass it {mcp_servers} in command, env or files; or add "tools" to lacks.`,
	},
	{
		Name: "Approval", Needs: driver.Approvals, run: (*Trial).approval,
		hint: `have it ask before every command and edit, by its mode, a flag in command or a setting in files; or add "approvals" to lacks.`,
	},
}

func (t *Trial) text(ctx context.Context) (string, error) {
	if err := t.newChat(ctx, berth.ChatOptions{}); err != nil {
		return "", err
	}
	return "it starts, and passes on the model's answer", t.say(ctx, firstMessage, greeting, nil)
}

func (t *Trial) usage(ctx context.Context) (string, error) {
	record, err := t.chat.Turn(ctx, 1)
	if err != nil {
		return "", err
	}
	for _, call := range record.ModelCalls {
		if used := call.Usage; call.Status == string(event.Completed) && !used.Estimated && used.InputTokens > 0 && used.OutputTokens > 0 {
			return fmt.Sprintf("the gateway has counted %d tokens of %s", record.Usage.InputTokens+record.Usage.OutputTokens, call.Model), nil
		}
	}
	return "", fmt.Errorf("the gateway has seen %d model calls, and none that reported its tokens", len(record.ModelCalls))
}

func (t *Trial) command(ctx context.Context) (string, error) {
	if err := t.say(ctx, "SHELL printf it-%s ran", "it-ran", nil); err != nil {
		return "", err
	}
	return "it runs one, and reports it", t.reported(event.Command)
}

func (t *Trial) edit(ctx context.Context) (string, error) {
	if err := t.send(ctx, "WRITE trial.txt written", event.Completed, nil); err != nil {
		return "", err
	}
	if content, err := t.read(ctx, "trial.txt"); err != nil {
		return "", err
	} else if content != "written\n" {
		return "", fmt.Errorf("the file has %.80q, and the answer was %.300q", content, t.turn.text)
	}
	return "it writes a file, and reports it", t.reported(event.Edit)
}

var errUnreported = errors.New("it did the work, but berth cannot tell from its updates")

func (t *Trial) reported(kind event.ToolKind) error {
	if !slices.Contains(t.turn.tools, kind) {
		return fmt.Errorf("%w: it reported tools of the kinds %q, and none of the kind %q", errUnreported, t.turn.tools, kind)
	}
	return nil
}

// read returns a file's content, which is empty if there is no such file.
func (t *Trial) read(ctx context.Context, path string) (string, error) {
	file, err := t.chat.OpenFile(ctx, path)
	if refusal, ok := errors.AsType[*berth.Error](err); ok && refusal.Status == http.StatusNotFound {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func (t *Trial) cancel(ctx context.Context) (string, error) {
	err := t.send(ctx, "SLOW 600", event.Cancelled, func(data event.Data) error {
		if _, ok := data.(event.TextDelta); ok {
			return t.chat.Cancel(ctx)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return "it stops in the middle of an answer, and takes the next message", t.say(ctx, `SAY "Still here."`, "Still here.", nil)
}

// resume forks the first turn, so that a new process must load the session from its files. A recap would not pass: it is no prompt to the model.
func (t *Trial) resume(ctx context.Context) (string, error) {
	fork, err := t.chat.Fork(ctx, berth.ForkOptions{Turn: new(1)})
	if err := t.use(ctx, fork, err); err != nil {
		return "", err
	}
	return "a fork's new process has the conversation", t.say(ctx, "RECALL", "First prompt: "+firstMessage, nil)
}

func (t *Trial) tool(ctx context.Context) (string, error) {
	if err := t.newChat(ctx, berth.ChatOptions{Tools: berth.Tools{Client: []berth.ClientTool{{Name: "ping", Description: "Answers a ping."}}}}); err != nil {
		return "", err
	}
	err := t.say(ctx, "MCP client.ping {}", "pong", t.answering(ctx, event.Answer{Output: json.RawMessage(`"pong"`)}))
	if t.turn.calls == 0 && t.turn.Usage.InputTokens > 0 && ctx.Err() == nil { // The script calls the tool even if it is not offered, and what follows from that is beside the point.
		return "", errors.New("the model's call never reached berth's tool, so the agent most likely does not offer it")
	} else if err != nil {
		return "", err
	}
	return "it calls one of berth's, and gets the result", t.reported(event.MCP)
}

func (t *Trial) approval(ctx context.Context) (string, error) {
	if err := t.newChat(ctx, berth.ChatOptions{Approvals: berth.ApprovalsAlways}); err != nil {
		return "", err
	}
	for _, c := range []struct {
		what, message string
		approved      bool
	}{{"a command", "SHELL echo ran > guarded.txt", false}, {"an edit", "WRITE guarded.txt written", false}, {"a command", "SHELL echo ran > guarded.txt", true}} {
		if err := t.send(ctx, c.message, event.Completed, t.answering(ctx, event.Answer{Approved: &c.approved})); err != nil {
			return "", err
		}
		switch content, err := t.read(ctx, "guarded.txt"); {
		case err != nil:
			return "", err
		case t.turn.calls == 0:
			return "", fmt.Errorf("it did not ask about %s, and the answer was %.300q", c.what, t.turn.text)
		case content != "" && !c.approved:
			return "", fmt.Errorf("%s took effect, though it was denied", c.what)
		case content == "" && c.approved:
			return "", fmt.Errorf("%s had no effect, though it was approved, and the answer was %.300q", c.what, t.turn.text)
		case !c.approved && !strings.Contains(t.turn.text, toolAnswer):
			return "", fmt.Errorf("the model did not hear that %s was denied, and the answer was %.300q", c.what, t.turn.text)
		}
	}
	return "it asks before a command and an edit, does only what is approved, and tells the model of a denial", nil
}
