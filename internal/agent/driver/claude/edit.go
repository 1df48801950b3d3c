package claude

import (
	"path"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/edit"
	"github.com/berth/berth/internal/base/safejson"
)

// The ids of editHooks' callbacks.
const (
	beforeEdit = "before_edit"
	afterEdit  = "after_edit"
)

// editHooks make Claude Code wait for berth on both sides of an edit.
var editHooks = driver.Object{"PreToolUse": editHook(beforeEdit), "PostToolUse": editHook(afterEdit)}

func editHook(id string) []driver.Object {
	return []driver.Object{{"matcher": "Edit|Write|NotebookEdit", "hookCallbackIds": []string{id}}}
}

// A pendingEdit is one that the model has asked for. It starts only when its turn comes, since those before it may change its file.
type pendingEdit struct {
	driver.Edit
	started, made bool
	correction    string
}

// startEdit emits the start of an edit that Claude Code is holding back, once.
func (t *turn) startEdit(e *pendingEdit) {
	if e.started {
		return
	}
	e.started = true
	var in editInput
	_ = safejson.Unmarshal(e.Input, &in) // Claude Code has checked it.
	if !path.IsAbs(in.Path) {
		in.Path = t.dir + "/" + in.Path
	}
	if f, err := edit.Open(t.ctx, t.box, in.Path); err == nil {
		e.Files = []edit.File{f}
		if text, ok := in.result(e.Name, f.Text()); ok {
			e.Diff = edit.Diff(f.Writing(text))
		}
	}
	t.emit(e.ToolStarted)
}

// editMade reads what an edit has done, once.
func (t *turn) editMade(e *pendingEdit) {
	if !e.made {
		e.made, e.correction = true, e.Correction(t.ctx, t.box)
	}
}

// finishEdit completes an edit's last event.
func (t *turn) finishEdit(e *pendingEdit, finished *event.ToolFinished) {
	if !e.started { // Claude Code has refused its input.
		t.emit(e.ToolStarted)
	} else if !finished.IsError {
		t.editMade(e)
		finished.Diff = e.correction
	}
}

type editInput struct {
	Path, Content string
	Old           string `json:"old_string"`
	New           string `json:"new_string"`
	All           bool   `json:"replace_all"`
}

// result returns what a tool will make of a file's text. It cannot tell for a notebook, nor when the old string matches only loosely.
func (in editInput) result(tool, text string) (_ string, ok bool) {
	if tool != "Edit" {
		return in.Content, tool == "Write"
	}
	// Edit works on text with LF, and then gives all lines the ending that most had.
	crlf := 2*strings.Count(text, "\r\n") > strings.Count(text, "\n")
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if in.New == "" && !strings.HasSuffix(in.Old, "\n") && strings.Contains(text, in.Old+"\n") {
		in.Old += "\n" // A deletion takes its line's end along.
	}
	switch {
	case in.Old == "":
		text = in.New
	case !strings.Contains(text, in.Old):
		return "", false
	case in.All:
		text = strings.ReplaceAll(text, in.Old, in.New)
	default:
		text = strings.Replace(text, in.Old, in.New, 1)
	}
	if crlf {
		text = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text)
	}
	return text, true
}
