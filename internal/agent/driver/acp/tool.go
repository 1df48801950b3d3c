package acp

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
)

// A call is a tool call, with all that its updates have said so far.
type call struct {
	Update
	firstTitle string // Later ones describe the arguments.
	parent     string
	edit       driver.Edit
	made       *string // an edit's diff, if a quirk has seen its write

	started, ran, finished bool
	asked                  bool
	denial                 atomic.Pointer[string] // nil until it is decided, and "" for an approval
	shown                  string                 // a command's output so far

	size int // as last counted

	saying string          // the kind of chunk in said
	said   strings.Builder // what its subagent has said since its last event
}

// merge returns the call that an update is about, brought up to date.
func (t *Turn) merge(u Update, parent string) *call {
	c := t.calls[u.ToolCallID]
	if c == nil || c.finished && (u.SessionUpdate == ToolCall || u.SessionUpdate == Permission) { // Some models use an id again.
		c = &call{Update: Update{ToolCallID: u.ToolCallID}, firstTitle: u.Title}
		if p := t.calls[parent]; p != nil && !p.finished {
			t.flushSubagent(p)
			t.start(p)
			c.parent = parent
		} else {
			t.endReply()
		}
		t.calls[u.ToolCallID] = c
	}
	c.Name, c.Title = cmp.Or(u.Name, u.customs().ToolName, c.Name), cmp.Or(u.Title, c.Title)
	c.Kind, c.Status = cmp.Or(u.Kind, c.Kind), cmp.Or(u.Status, c.Status)
	if u.Content != nil {
		c.Content = u.Content
	}
	if len(u.Locations) > 0 {
		c.Locations = u.Locations
	}
	if isObject(u.RawInput) {
		c.RawInput = u.RawInput
	}
	if u.RawOutput != nil {
		c.RawOutput = u.RawOutput
	}
	return c
}

// maxHeld is the most bytes that an agent can make berth keep for a turn's calls.
const maxHeld = 4 * driver.MaxLine

// account counts what a call holds now, and ends the turn if all of them hold too much.
func (t *Turn) account(c *call) {
	const overhead = 256 // of any value
	size := overhead + len(c.ToolCallID) + len(c.Name) + len(c.Title) + len(c.firstTitle) + len(c.Kind) + len(c.Status) +
		len(c.RawInput) + len(c.RawOutput) + len(c.shown) + len(c.edit.Diff) + c.said.Len()
	for _, part := range c.Content {
		size += overhead + len(Content{part}.Text()) + len(part.NewText) + len(*cmp.Or(part.OldText, new("")))
	}
	for _, location := range c.Locations {
		size += overhead + len(location.Path)
	}
	for _, f := range c.edit.Files {
		if f.Before != nil {
			size += len(f.Before.Content)
		}
	}
	if t.held, c.size = t.held+size-c.size, size; t.held > maxHeld && t.fatal == nil {
		t.fatal = fault.Failed.New("output_too_large", "%s has unfinished tool calls of over %d MiB.", t.s.agent.Name, maxHeld>>20)
	}
}

func (c *call) approved() bool {
	denial := c.denial.Load()
	return denial != nil && *denial == ""
}

func isObject(raw []byte) bool { return len(raw) > 0 && raw[0] == '{' }

func (t *Turn) useTool(u Update, parent string) {
	c := t.merge(u, parent)
	defer t.account(c)
	switch {
	case c.finished:
	case c.Status == Completed || c.Status == Failed:
		t.checkAsked(c)
		t.finishTool(c)
	case t.kind(c) == event.Edit: // It starts once its diff is known.
		c.ran = c.ran || c.Status == InProgress
	case c.Status == InProgress || c.approved():
		c.ran = true
		t.start(c)
		if u.SessionUpdate == ToolCallUpdate && u.Content != nil && t.kind(c) == event.Command {
			t.showOutput(c)
		}
	case !c.started && len(c.RawInput) > len("{}") && (t.kind(c) != event.Command || c.command() != ""): // Before that, the model is still writing the call.
		t.start(c)
	}
}

func (t *Turn) start(c *call) {
	if !c.started {
		c.started = true
		t.Emit(t.describe(c))
	}
}

// showOutput emits what a running command has added to its output.
func (t *Turn) showOutput(c *call) {
	text := c.Content.Text()
	if more, ok := strings.CutPrefix(text, c.shown); ok && more != "" {
		c.shown = text
		t.Emit(event.ToolOutput{ID: c.ToolCallID, Text: more})
	}
}

// An exit is how agents describe the end of a command, in its raw output.
type exit struct {
	ExitCode  *int
	SnakeCode *int `json:"exit_code"`
	Output    *string
	Contents  [1]struct{ ExitCode *int }
}

func (e exit) code() *int { return cmp.Or(e.ExitCode, e.SnakeCode, e.Contents[0].ExitCode) }

func (c *call) exit() (e exit) {
	if (c.Kind == "execute" || c.Kind == "" && c.command() != "") && safejson.Unmarshal(c.RawOutput, &e) != nil {
		return exit{}
	}
	return e
}

func (t *Turn) finishTool(c *call) {
	t.flushSubagent(c)
	f := event.ToolFinished{ID: c.ToolCallID, Output: c.Content.Text(), IsError: c.Status != Completed}
	f.IsError = f.IsError || t.interrupted // Some agents report a cancelled command as completed.
	if f.Output == "" && safejson.Unmarshal(c.RawOutput, &f.Output) != nil {
		var failure struct{ Message string }
		_ = safejson.Unmarshal(c.RawOutput, &failure) // It may be anything.
		f.Output = failure.Message
	}
	if e := c.exit(); e.code() != nil {
		f.ExitCode, f.IsError = e.code(), f.IsError || *e.code() != 0
		if e.Output != nil {
			f.Output = *e.Output
		}
	}
	if denial := t.noteDenial(c); denial != "" {
		if f.IsError = true; !strings.Contains(f.Output, denial) {
			f.Output = denial
		}
	}
	if t.kind(c) == event.Edit && !f.IsError {
		f.Diff = t.finishEdit(c)
	}
	t.start(c)
	t.Emit(f)
	c.finished, c.Content, c.RawInput, c.RawOutput, c.edit, c.shown = true, nil, nil, nil, driver.Edit{}, ""
}

// settle deals with the calls that the agent has left open at the end of a prompt.
func (t *Turn) settle() {
	for _, c := range t.calls {
		switch denial := c.denial.Load(); {
		case c.finished:
		case denial != nil && *denial != "":
			t.finishTool(c)
		case c.ran && !t.interrupted:
			t.checkAsked(c)
		}
	}
}
