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
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// maxSize bounds a patch, and each file whose content it has.
const maxSize = 64 << 20

const linkMode = "120000"

// Diff returns the patch of the [Changes] between two workspaces.
func Diff(ctx context.Context, from, to overlay.View, dir string) ([]byte, error) {
	changes, err := Changes(ctx, from, to, dir)
	if err != nil {
		return nil, err
	}
	return Format(ctx, changes)
}

// Format returns the patch that makes some changes.
func Format(ctx context.Context, changes []overlay.Change) ([]byte, error) {
	edits, err := findRenames(ctx, changes)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	for _, e := range edits {
		from, to, err := e.load()
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if e.changesType() { // git has no change of type.
			e.write(&out, from, side{})
			from = side{}
		}
		if e.write(&out, from, to); out.Len() > maxSize {
			return nil, tooLarge(e.Path)
		}
	}
	return out.Bytes(), nil
}

// An edit is a change to one file, which may have moved.
type edit struct {
	overlay.Change
	oldPath    string // set if it has moved
	similarity int    // of a file that has moved, in percent; 100 only if its content is the same
	binary     bool   // Its content is not to be written as text.
}

func (e edit) changesType() bool {
	return e.From != nil && e.To != nil && e.From.Info().Mode.Type() != e.To.Info().Mode.Type()
}

// A side is one version of a file. Its mode is "" if there is none.
type side struct {
	mode    string
	content []byte
}

// load reads both sides. It leaves out content that is known to be the same, so a file of any size can move or change its mode.
func (e edit) load() (from, to side, _ error) {
	from.mode, to.mode = modeOf(e.From), modeOf(e.To)
	if e.similarity == 100 || e.From != nil && e.To != nil && !e.changesType() && sameStored(e.From.Info(), e.To.Info()) {
		return from, to, nil
	}
	var err1, err2 error
	from.content, err1 = read(e.Path, e.From)
	to.content, err2 = read(e.Path, e.To)
	return from, to, errors.Join(err1, err2)
}

func sameStored(a, b overlay.Info) bool { return a.Mode.IsRegular() && a.Content == b.Content }

func modeOf(n overlay.Node) string {
	switch {
	case n == nil:
		return ""
	case n.Info().Mode.Type() == fs.ModeSymlink:
		return linkMode
	}
	return gitMode(n.Info().Mode)
}

// gitMode returns what git keeps of a regular file's mode.
func gitMode(mode fs.FileMode) string {
	if mode&0o100 != 0 {
		return "100755"
	}
	return "100644"
}

// read returns what git stores of a file or a link, which may be nil.
func read(name string, n overlay.Node) ([]byte, error) {
	switch {
	case n == nil:
		return nil, nil
	case modeOf(n) == linkMode:
		return []byte(n.Info().Target), nil
	case n.Info().Size > maxSize:
		return nil, tooLarge(name)
	}
	return overlay.ReadAll(n, maxSize)
}

func tooLarge(name string) error {
	return fault.TooLarge.New("too_large", "With %q the diff is over the limit of %d MiB. Name that in .gitignore, or narrow the diff with path.", name, maxSize>>20)
}

// isEmpty reports whether two sides differ only in how they are stored, such as in their holes.
func (e edit) isEmpty(from, to side) bool {
	return e.oldPath == "" && from.mode == to.mode && bytes.Equal(from.content, to.content)
}

func (e edit) write(out *bytes.Buffer, from, to side) {
	if e.isEmpty(from, to) {
		return
	}
	a, b := quote("a/"+cmp.Or(e.oldPath, e.Path)), quote("b/"+e.Path)
	fmt.Fprintf(out, "diff --git %s %s\n", a, b)
	var mode string
	switch {
	case from.mode == "":
		fmt.Fprintf(out, "new file mode %s\n", to.mode)
		a = "/dev/null"
	case to.mode == "":
		fmt.Fprintf(out, "deleted file mode %s\n", from.mode)
		b = "/dev/null"
	case from.mode != to.mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", from.mode, to.mode)
	default:
		mode = " " + to.mode
	}
	if e.oldPath != "" {
		fmt.Fprintf(out, "similarity index %d%%\nrename from %s\nrename to %s\n", e.similarity, quote(e.oldPath), quote(e.Path))
	}
	if before, after := from.id(), to.id(); before != after {
		fmt.Fprintf(out, "index %x..%x%s\n", before, after, mode)
	}
	switch {
	case bytes.Equal(from.content, to.content):
	case !e.binary && isText(from.content) && isText(to.content):
		fmt.Fprintf(out, "--- %s\n+++ %s\n", label(a), label(b))
		out.Write(hunks(from.content, to.content))
	default:
		out.WriteString("GIT binary patch\n")
		writeLiteral(out, to.content)
	}
}

// hunks returns the unified diff of two texts, without its three lines of header.
func hunks(from, to []byte) []byte {
	text := diff.Diff("a", from, "b", to)
	for range 3 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return text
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
func writeLiteral(out *bytes.Buffer, content []byte) {
	var deflated bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, _ = z.Write(content) // to memory
	_ = z.Close()
	fmt.Fprintf(out, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), 52) {
		out.WriteByte(base85[9+len(line)])
		for group := range slices.Chunk(line, 4) {
			var word [4]byte
			copy(word[:], group)
			n := binary.BigEndian.Uint32(word[:])
			for place := uint32(85 * 85 * 85 * 85); place > 0; place /= 85 {
				out.WriteByte(base85[n/place%85])
			}
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
