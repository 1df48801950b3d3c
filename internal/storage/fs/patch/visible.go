package patch

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

const maxChanges = 500_000

// Changes returns the changes below dir, a path within two workspaces, with names
// relative to dir. A file counts if git would see it in either workspace that
// has it: it is tracked there, or is not ignored there.
func Changes(ctx context.Context, from, to overlay.View, dir string) ([]overlay.Change, error) {
	d := &differ{ctx: ctx, dir: path.Clean("/" + dir), from: newWorktree(from), to: newWorktree(to)}
	err := overlay.Comparison{Enter: d.enter, Skip: d.skip, Found: d.found}.Run("/", from, to)
	return d.changes, cmp.Or(err, ctx.Err())
}

type differ struct {
	ctx      context.Context
	dir      string
	from, to *worktree
	changes  []overlay.Change
}

func within(name, dir string) bool { return dir == "/" || strings.HasPrefix(name+"/", dir+"/") }

func (d *differ) enter(dir string, from, to overlay.View) error {
	requested := within(d.dir, dir)
	before, err1 := d.from.enter(dir, from, requested)
	after, err2 := d.to.enter(dir, to, requested)
	if err := cmp.Or(err1, err2); err != nil || before || after {
		return err
	}
	return fs.SkipDir
}

func (d *differ) skip(name string, isDir bool) bool {
	switch {
	case d.ctx.Err() != nil:
		return true
	case within(d.dir, name): // an ancestor of the requested directory
		return !isDir
	case !within(name, d.dir) || IsReserved(path.Base(name)):
		return true
	}
	return !isDir && !d.from.visible(name) && !d.to.visible(name)
}

// IsReserved reports a name that some filesystem takes for ".git". Git refuses a whole patch that has one.
func IsReserved(name string) bool {
	for part := range strings.SplitSeq(strings.Map(dropInvisible, name), `\`) {
		part, _, _ = strings.Cut(part, ":")
		if part = strings.TrimRight(part, ". "); strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1") {
			return true
		}
	}
	return false
}

// dropInvisible drops the characters that HFS+ ignores in a name.
func dropInvisible(r rune) rune {
	if unicode.Is(unicode.Cf, r) {
		return -1
	}
	return r
}

func (d *differ) found(c overlay.Change) error {
	if seen := c.From != nil && d.from.visible(c.Path) || c.To != nil && d.to.visible(c.Path); !seen {
		return nil
	}
	c.Path = relative(c.Path, d.dir)
	if len(d.changes) == maxChanges {
		return fault.TooLarge.New("too_large", "With %q the diff is over the limit of %d files. Name that in .gitignore, or narrow the diff with path.", c.Path, maxChanges)
	}
	d.changes = append(d.changes, c)
	return nil
}

func relative(name, dir string) string { return strings.TrimPrefix(name[len(dir):], "/") }

// EachVisible is [overlay.View.Each] for what git would see below dir, a path within a workspace. Names are relative to dir.
func EachVisible(root overlay.View, dir string, visit func(name string, entry overlay.View) error) error {
	dir = path.Clean("/" + dir)
	w := newWorktree(root)
	if _, err := w.enter("/", root, true); err != nil {
		return err
	}
	return root.Each("/", func(name string, entry overlay.View) (err error) {
		var seen bool
		switch requested := within(dir, name); {
		case requested && entry.IsDir():
			_, err = w.enter(name, entry, true)
			return err
		case requested || !within(name, dir) || path.Base(name) == ".git":
		case entry.IsDir():
			seen, err = w.enter(name, entry, false)
		default:
			seen = w.visible(name)
		}
		if err != nil || !seen {
			return cmp.Or(err, fs.SkipDir)
		}
		return visit(relative(name, dir), entry)
	})
}
