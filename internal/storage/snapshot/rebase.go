package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// A Move takes the checkpoint of From off its layers, to lay it on those of Onto.
type Move struct {
	From db.Snapshot
	Onto string // a snapshot's id
	// WholeWorkspace also takes along what From's layers have in the workspace.
	WholeWorkspace bool
}

// Rebase returns the snapshot on which to lay the checkpoint. That is m.Onto, with one more layer if the checkpoint depends on its old
// ones: for the directories that it has renamed, and the git repositories that it has changed.
func (w *Writer) Rebase(ctx context.Context, m Move) (db.Snapshot, error) {
	onto, err := w.keep(ctx, func() (db.Snapshot, error) { return w.store.Get(ctx, m.Onto) })
	if err != nil || slices.Equal(m.From.Layers, onto.Layers) {
		return onto, err
	}
	needed, whole, err := w.store.needed(ctx, m)
	if err != nil || len(needed) == 0 {
		return onto, err
	}
	carried, err := w.WriteLayer(ident.New("layer"), func(out *layer.Writer) error {
		c := viewCopy{out: out, whole: whole, room: copySlack + 2*m.From.Size()}
		var err error
		for _, dir := range needed {
			err = cmp.Or(err, c.add(ctx, dir.name, dir.view))
		}
		return err
	})
	if err != nil {
		return onto, err
	}
	content := onto.Content
	content.Layers = append(slices.Clone(content.Layers), carried)
	return w.Create(ctx, db.Step, "", content)
}

type subtree struct {
	name string
	view overlay.View
}

// needed returns the directories of m.From's layers that must go along. None is inside another.
// whole names those, among or inside them, that the new snapshot must add nothing to.
func (s *Store) needed(ctx context.Context, m Move) (needed []subtree, whole []string, _ error) {
	lower := m.From
	lower.Checkpoint = ""
	below, err := s.Files(lower)
	if err != nil {
		return nil, nil, err
	}
	for tree, root := range map[string]string{layer.Root: "/", layer.Usr: "/usr"} {
		top, err := s.checkpoints.Tree(m.From.Checkpoint, tree)
		if err == nil && top != nil {
			err = dependencies(ctx, top, "/", func(name string) { whole = append(whole, path.Join(root, name)) })
		}
		if err != nil {
			return nil, nil, err
		}
	}
	slices.Sort(whole)
	names := slices.Clone(whole)
	if m.WholeWorkspace {
		names = append(names, workspace.Dir)
	}
	slices.Sort(names)
	for _, name := range names {
		if slices.ContainsFunc(needed, func(outer subtree) bool { return within(name, outer.name) }) {
			continue
		}
		view, err := below.root.Walk(name)
		if within(name, "/usr") {
			view, err = below.usr.Walk(name[len("/usr"):])
		}
		if err != nil {
			return nil, nil, err
		}
		if view.IsDir() {
			needed = append(needed, subtree{name, view})
		}
	}
	return needed, whole, nil
}

func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

// dependencies calls found with the directories of the layers that a checkpoint's dir cannot do without. lowerName is where dir itself is
// looked up in them.
func dependencies(ctx context.Context, dir overlay.Node, lowerName string, found func(name string)) error {
	names, err := dir.Names()
	for i := 0; i < len(names) && err == nil; i++ {
		var child overlay.Node
		if child, err = dir.Child(names[i]); err != nil || !child.Info().Mode.IsDir() {
			continue
		}
		marks := child.Info().Marks
		name := path.Join(lowerName, cmp.Or(marks.Redirect, names[i]))
		if path.IsAbs(marks.Redirect) {
			name = path.Clean(marks.Redirect)
		}
		if !marks.Opaque && (marks.Redirect != "" || names[i] == ".git") {
			found(name)
		}
		err = dependencies(ctx, child, name, found)
	}
	return errors.Join(err, ctx.Err())
}

// copySlack is room for what a base has, which a snapshot's size leaves out.
const copySlack = 1 << 30

// A viewCopy writes directories, files and links into a layer.
type viewCopy struct {
	out   *layer.Writer
	whole []string // the directories that cover those below them, sorted; so does every .git
	room  int64    // in bytes. A copy has no holes or hard links, so it may be far larger than the original.
}

func (c *viewCopy) add(ctx context.Context, name string, v overlay.View) error {
	out := c.out
	if err := errors.Join(ctx.Err(), out.Err()); err != nil || !v.Exists() {
		return err
	}
	switch info := v.Top().Info(); info.Mode.Type() {
	case fs.ModeSymlink:
		out.Symlink(name, info.Target)
	case 0:
		if c.room -= info.Size; c.room < 0 {
			return fault.TooLarge.New("too_large", "%.200q cannot move to another snapshot: with its holes and hard links filled in, it is too large.", name)
		}
		content, err := v.Top().Open()
		if err != nil {
			return err
		}
		defer content.Close()
		out.File(name, info.Mode.Perm(), content)
	case fs.ModeDir:
		if _, whole := slices.BinarySearch(c.whole, name); whole || path.Base(name) == ".git" {
			out.Hide(name)
		} else {
			out.Dir(name, info.Mode.Perm()|0o700)
		}
		names, err := v.Names()
		for i := 0; i < len(names) && err == nil; i++ {
			var child overlay.View
			if child, err = v.Child(names[i]); err == nil {
				err = c.add(ctx, path.Join(name, names[i]), child)
			}
		}
		return err
	}
	return nil
}
