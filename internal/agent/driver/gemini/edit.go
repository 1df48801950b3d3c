package gemini

import (
	"encoding/json"
	"io/fs"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/edit"
	"github.com/berth/berth/internal/base/safejson"
)

// A pendingEdit is one that Gemini CLI has announced. That says nothing of the content, so it starts when approval
// is asked for, or else when its file is written.
type pendingEdit struct {
	event.ToolStarted
	started bool
	made    string // the diff of its write
}

func (t *turn) startEdit(e *pendingEdit, diff string) {
	if !e.started {
		e.started, e.Diff = true, diff
		t.emit(e.ToolStarted)
	}
}

// proposedDiff returns the diff of an edit that waits for approval.
func (t *turn) proposedDiff(u update) string {
	var parts []struct{ Type, Path, NewText string }
	if safejson.Unmarshal(u.Content, &parts) != nil || len(parts) == 0 || parts[0].Type != "diff" {
		return ""
	}
	f, err := edit.Open(t.ctx, t.box, parts[0].Path)
	if err != nil {
		return ""
	}
	text := parts[0].NewText
	if strings.Contains(f.Text(), "\r\n") { // Gemini CLI then writes CRLF throughout.
		text = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text)
	}
	return edit.Diff(f.Writing(text))
}

// noteWrite handles the preloaded script's report of a file that a tool is about to write.
func (t *turn) noteWrite(params json.RawMessage) {
	var w struct {
		Path, Text string
		Before     *struct {
			Content []byte
			Mode    fs.FileMode
		}
	}
	if safejson.Unmarshal(params, &w) != nil || len(t.tools) == 0 {
		return
	}
	if e := t.edits[t.tools[len(t.tools)-1]]; e != nil { // Gemini CLI runs nothing beside an edit.
		e.made = edit.Diff(edit.File{Path: w.Path, Before: (*edit.Version)(w.Before)}.Writing(w.Text))
		t.startEdit(e, e.made)
	}
}

// finishEdit completes an edit's last event.
func (t *turn) finishEdit(e *pendingEdit, finished *event.ToolFinished) {
	if t.startEdit(e, ""); e.made != e.Diff && !finished.IsError {
		finished.Diff = e.made
	}
}
