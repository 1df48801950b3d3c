package acp

import (
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/agent/edit"
)

// An edit has no diff if it changes more files than this, or larger ones in all.
const (
	maxEditedFiles = 1000
	maxEditedBytes = 8 * edit.MaxFile
)

// open returns the files of an edit as they are now, in the order of its paths, or nil.
func (t *Turn) open(paths []string) (files []edit.File) {
	if len(paths) > maxEditedFiles {
		return nil
	}
	size := 0
	for _, name := range paths {
		if !path.IsAbs(name) {
			name = path.Join(t.s.opts.WorkDir(), name)
		}
		f, err := edit.Open(t.ctx, t.s.box, name)
		if size += len(f.Text()); err != nil || size > maxEditedBytes {
			return nil
		}
		files = append(files, f)
	}
	return files
}

// foresee reads the files of an edit that waits for permission, and works out its diff.
func (t *Turn) foresee(c *call) {
	paths := c.paths()
	c.edit.Files, c.edit.Diff = t.open(paths), ""
	files := slices.Clone(c.edit.Files)
	for i, f := range files {
		text, known := f.Text(), false
		deletes := c.Kind == "delete"
		for _, part := range c.Content {
			if part.Type == "diff" && part.Path == paths[i] {
				text, known, deletes = part.applyTo(text), true, deletes || part.Meta.Deletes
			}
		}
		switch {
		case deletes:
		case known:
			files[i] = f.Writing(text)
		default:
			return
		}
	}
	c.edit.Diff = edit.Diff(files...)
}

// applyTo returns text as a diff leaves it. Some agents give the whole file and some a passage, and all keep a file's CRLF.
func (p Part) applyTo(text string) string {
	if p.Meta.Exact {
		return p.NewText
	}
	toLF := strings.NewReplacer("\r\n", "\n").Replace
	after := p.NewText
	if p.OldText != nil && *p.OldText != "" && strings.Contains(toLF(text), toLF(*p.OldText)) {
		after = strings.Replace(toLF(text), toLF(*p.OldText), p.NewText, 1)
	}
	if strings.Contains(text, "\r\n") {
		return strings.ReplaceAll(toLF(after), "\n", "\r\n")
	}
	return after
}

// Writes says that the edit with an id is about to write a file.
func (t *Turn) Writes(id string, f edit.File) {
	if c := t.calls[id]; c != nil && !c.finished && c.Kind == "edit" {
		if c.made = new(edit.Diff(f)); !c.started {
			c.edit.Diff = *c.made
		}
		t.start(c)
	}
}

// finishEdit returns the diff of an edit that has succeeded, unless that is what its start shows.
func (t *Turn) finishEdit(c *call) string {
	switch {
	case c.made != nil && *c.made != c.edit.Diff:
		return *c.made
	case c.made != nil:
	case c.edit.Files != nil:
		return c.edit.Correction(t.ctx, t.s.box)
	case !c.started:
		c.edit.Diff = t.hindsight(c)
	}
	return ""
}

// hindsight returns the diff of an edit that did not wait, by undoing what it reports on the files as they are now.
func (t *Turn) hindsight(c *call) string {
	paths := c.paths()
	files := t.open(paths)
	for i, f := range files {
		if f.Before == nil {
			return ""
		}
		files[i].After = f.Before
		for _, part := range slices.Backward(c.Content) {
			switch text := files[i].Text(); {
			case part.Type != "diff" || part.Path != paths[i]:
			case part.OldText == nil && text == part.NewText:
				files[i].Before = nil
			case part.OldText == nil || part.NewText == "" && text != "" || strings.Count(text, part.NewText) != 1:
				return ""
			default:
				files[i].Before = &edit.Version{Content: []byte(strings.Replace(text, part.NewText, *part.OldText, 1)), Mode: f.Before.Mode}
			}
		}
	}
	return edit.Diff(files...)
}
