package codex

import (
	"bytes"
	"errors"
	"path"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/berth/berth/internal/agent/edit"
)

// A change is what a fileChange item does to one file.
type change struct {
	Path string
	Diff string // the content of a file that is added or deleted; otherwise hunks
	Kind struct {
		Type     string
		MovePath string `json:"move_path"`
	}
}

// openFiles reads the files of an edit for which Codex is about to ask approval, and works out what they will hold.
func (t *turn) openFiles(changes []change) (all []edit.File) {
	for _, c := range changes {
		files, err := t.openChange(c)
		if err != nil {
			return nil
		}
		all = append(all, files...)
	}
	return all
}

func (t *turn) openChange(c change) ([]edit.File, error) {
	f, err := edit.Open(t.ctx, t.box, c.Path)
	if err == nil && (c.Kind.Type == "delete" || c.Kind.MovePath != "") {
		err = t.checkNoLink(c.Path, f.Path)
	}
	switch {
	case err != nil || c.Kind.Type == "delete":
		return []edit.File{f}, err
	case c.Kind.Type == "add":
		return []edit.File{f.Writing(c.Diff)}, nil
	}
	text, err := patched(f.Text(), strings.TrimSuffix(c.Diff, "\n\nMoved to: "+c.Kind.MovePath))
	if err != nil || c.Kind.MovePath == "" {
		return []edit.File{f.Writing(text)}, err
	}
	// Codex moves a file by writing the new one, which so has its own mode, and deleting the old.
	target, err := edit.Open(t.ctx, t.box, c.Kind.MovePath)
	if target = target.Writing(text); target.Before != nil {
		return []edit.File{f, target}, err
	}
	f.MovedTo, f.After = target.Path, target.After
	return []edit.File{f}, err
}

// checkNoLink fails if name is itself a link, whose deletion would leave the resolved file as it is.
func (t *turn) checkNoLink(name, resolved string) error {
	dir, err := t.box.Resolve(t.ctx, path.Dir(name))
	if err == nil && path.Join(dir, path.Base(name)) != resolved {
		return errors.New("it is a link")
	}
	return err
}

func patched(text, hunks string) (string, error) {
	if hunks == "" {
		return text, nil
	}
	files, _, err := gitdiff.Parse(strings.NewReader("--- a\n+++ b\n" + hunks))
	if err != nil || len(files) != 1 {
		return "", errors.Join(errors.New("they are not one file's hunks"), err)
	}
	var out bytes.Buffer
	err = gitdiff.Apply(&out, strings.NewReader(text), files[0])
	return out.String(), err
}
