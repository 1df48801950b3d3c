package edit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox"
)

// Apply makes the changes of a diff that [Diff] wrote: all of them, or none. If a file no longer fits the diff,
// line for line, the error is a [fault.Stale] that names it.
func Apply(ctx context.Context, box *sandbox.Sandbox, diff string) error {
	changes, _, err := gitdiff.Parse(strings.NewReader(diff))
	if err != nil || len(changes) == 0 {
		return errors.Join(errors.New("the edit has no diff that can be applied"), err)
	}
	var steps []File // none of which moves
	for _, change := range changes {
		files, err := prepare(ctx, box, change)
		if err != nil {
			return err
		}
		steps = append(steps, files...)
	}
	for i, step := range steps {
		if err := replace(ctx, box, step.Path, step.Before, step.After); err != nil {
			for _, done := range slices.Backward(steps[:i]) {
				err = errors.Join(err, replace(context.WithoutCancel(ctx), box, done.Path, done.After, done.Before))
			}
			return err
		}
	}
	return nil
}

// prepare returns what one file's part of a diff would write and delete.
func prepare(ctx context.Context, box *sandbox.Sandbox, change *gitdiff.File) ([]File, error) {
	name := change.OldName
	if change.IsNew {
		name = change.NewName
	}
	f, err := openExactly(ctx, box, name, !change.IsNew)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	// A binary patch has only the new content, so the old is known by its id.
	if change.IsBinary && f.Before.ID() != change.OldOIDPrefix || gitdiff.Apply(&content, strings.NewReader(f.Text()), change) != nil {
		return nil, misfit(name, "it has changed")
	}
	switch {
	case change.IsDelete && content.Len() > 0:
		return nil, misfit(name, "it has changed")
	case change.IsDelete:
		return []File{f}, nil
	}
	written := f.Writing(content.String())
	if change.NewMode != 0 {
		written.After.Mode = change.NewMode.Perm()
	}
	if !change.IsRename {
		return []File{written}, nil
	}
	moved, err := openExactly(ctx, box, change.NewName, false)
	moved.After = written.After
	return []File{moved, f}, err
}

// openExactly opens a file that a diff names, which must exist or not as the diff expects.
func openExactly(ctx context.Context, box *sandbox.Sandbox, name string, exists bool) (File, error) {
	want := path.Join(workspace.Dir, name)
	f, err := Open(ctx, box, want)
	if inside, ok := errors.AsType[*sandbox.Error](err); ok {
		return f, misfit(name, inside.Message)
	}
	switch {
	case err != nil:
	case f.Path != want:
		err = misfit(name, "a link now leads elsewhere")
	case exists && f.Before == nil:
		err = misfit(name, "it does not exist")
	case !exists && f.Before != nil:
		err = misfit(name, "it exists")
	}
	return f, err
}

func misfit(name, reason string) error {
	return fault.Stale.New("file_changed", "The edit was not made. It no longer fits %.200q: %s.", name, reason)
}

// replace puts one version of a file in place of another. It does not overwrite a third.
func replace(ctx context.Context, box *sandbox.Sandbox, name string, from, to *Version) error {
	if to == nil {
		return box.Remove(ctx, name)
	}
	condition := sandbox.Condition{Missing: true}
	if from != nil {
		condition = sandbox.Condition{Versions: []string{fmt.Sprintf("%x", sha256.Sum256(from.Content))}}
	}
	return box.WriteFileIf(ctx, name, bytes.NewReader(to.Content), to.Mode, condition)
}
