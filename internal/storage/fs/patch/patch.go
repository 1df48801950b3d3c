// Package patch writes the difference between two trees as "git apply" takes it.
package patch

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// maxSize bounds a patch, and each file in it.
const maxSize = 64 << 20

// Diff returns the changes below dir, a path within two workspaces, with names
// relative to dir. A file counts if git would see it in either workspace that
// has it: it is tracked there, or is not ignored there.
func Diff(ctx context.Context, from, to overlay.View, dir string) ([]byte, error) {
	d := &differ{ctx: ctx, dir: path.Clean("/" + dir), from: newWorktree(from), to: newWorktree(to)}
	err := overlay.Comparison{Enter: d.enter, Skip: d.skip, Found: d.change}.Run("/", from, to)
	return d.out.Bytes(), cmp.Or(err, ctx.Err())
}

type differ struct {
	ctx      context.Context
	dir      string
	from, to *worktree
	out      bytes.Buffer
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
	case !within(name, d.dir) || isReserved(path.Base(name)):
		return true
	}
	return !isDir && !d.from.visible(name) && !d.to.visible(name)
}

// isReserved reports a name that some filesystem takes for ".git". Git refuses a whole patch that has one.
func isReserved(name string) bool {
	for part := range strings.SplitSeq(name, `\`) {
		part, _, _ = strings.Cut(part, ":")
		if part = strings.TrimRight(part, ". "); strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1") {
			return true
		}
	}
	return false
}

// A side is one version of a file. Its mode is "" if there is none.
type side struct {
	mode    string
	content []byte
}

func load(name string, n overlay.Node) (s side, err error) {
	if n == nil {
		return s, nil
	}
	switch info := n.Info(); {
	case info.Mode.Type() == fs.ModeSymlink:
		return side{"120000", []byte(info.Target)}, nil
	case info.Size > maxSize:
		return s, tooLarge(name)
	case info.Mode&0o100 != 0:
		s.mode = "100755"
	default:
		s.mode = "100644"
	}
	s.content, err = overlay.ReadAll(n, maxSize)
	return s, err
}

func tooLarge(name string) error {
	return fault.TooLarge.New("too_large", "With %q the diff is over the limit of %d MiB. Name that in .gitignore, or narrow the diff with path.", name, maxSize>>20)
}

func (d *differ) change(c overlay.Change) error {
	if seen := c.From != nil && d.from.visible(c.Path) || c.To != nil && d.to.visible(c.Path); !seen {
		return nil
	}
	name := strings.TrimPrefix(strings.TrimPrefix(c.Path, d.dir), "/")
	from, err1 := load(name, c.From)
	to, err2 := load(name, c.To)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	if from.mode == to.mode && bytes.Equal(from.content, to.content) { // Only how it is stored differs, such as its holes.
		return nil
	}
	if c.From != nil && c.To != nil && (from.mode == "120000") != (to.mode == "120000") { // git has no change of type.
		d.write(name, from, side{})
		from = side{}
	}
	if d.write(name, from, to); d.out.Len() > maxSize {
		return tooLarge(name)
	}
	return nil
}

func (d *differ) write(name string, from, to side) {
	a, b := quote("a/"+name), quote("b/"+name)
	fmt.Fprintf(&d.out, "diff --git %s %s\n", a, b)
	var mode string
	switch {
	case from.mode == "":
		fmt.Fprintf(&d.out, "new file mode %s\n", to.mode)
		a = "/dev/null"
	case to.mode == "":
		fmt.Fprintf(&d.out, "deleted file mode %s\n", from.mode)
		b = "/dev/null"
	case from.mode != to.mode:
		fmt.Fprintf(&d.out, "old mode %s\nnew mode %s\n", from.mode, to.mode)
	default:
		mode = " " + to.mode
	}
	if from.id() != to.id() {
		fmt.Fprintf(&d.out, "index %x..%x%s\n", from.id(), to.id(), mode)
	}
	switch {
	case bytes.Equal(from.content, to.content):
		return
	case !isText(from.content) || !isText(to.content):
		d.out.WriteString("GIT binary patch\n")
		d.writeLiteral(to.content)
		return
	}
	_, hunks, _ := bytes.Cut(diff.Diff(label(a), from.content, label(b), to.content), []byte("\n")) // Its first line is not git's.
	d.out.Write(hunks)
}

func isText(content []byte) bool { return bytes.IndexByte(content, 0) < 0 }

// id returns git's object id for the content, which a binary patch must have.
func (s side) id() (sum [sha1.Size]byte) {
	if s.mode == "" {
		return sum
	}
	return sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(s.content)), s.content...))
}

// label ends a name that has a space with a tab, as git does.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func quote(name string) string {
	var escaped []byte
	for _, c := range []byte(name) {
		if c < ' ' || c == '"' || c == '\\' || c >= 0x7f {
			escaped = fmt.Appendf(escaped, `\%03o`, c)
		} else {
			escaped = append(escaped, c)
		}
	}
	if len(escaped) == len(name) {
		return name
	}
	return `"` + string(escaped) + `"`
}

const base85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

// writeLiteral writes content deflated, in lines of a length letter and up to 52 bytes in base 85.
func (d *differ) writeLiteral(content []byte) {
	var deflated bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, _ = z.Write(content) // to memory
	_ = z.Close()
	fmt.Fprintf(&d.out, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), 52) {
		d.out.WriteByte(base85[9+len(line)])
		for group := range slices.Chunk(line, 4) {
			var word [4]byte
			copy(word[:], group)
			n := binary.BigEndian.Uint32(word[:])
			for place := uint32(85 * 85 * 85 * 85); place > 0; place /= 85 {
				d.out.WriteByte(base85[n/place%85])
			}
		}
		d.out.WriteByte('\n')
	}
	d.out.WriteByte('\n')
}
