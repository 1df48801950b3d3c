package patch

import (
	"bytes"
	"fmt"
	"io/fs"
	"unicode/utf8"

	"github.com/berth/berth/internal/storage/fs/overlay"
)

// A Version is a regular file at one time. Nil stands for no file.
type Version struct {
	Content []byte
	Mode    fs.FileMode
}

// ID returns the object id that a patch's index line has for the version.
func (v *Version) ID() string { return fmt.Sprintf("%x", v.side().id()) }

func (v *Version) side() side {
	if v == nil {
		return side{}
	}
	return side{mode: gitMode(v.Mode), content: v.Content}
}

// FormatFile returns the patch for one file, which has moved if its paths differ. The patch
// is valid UTF-8, so that JSON can hold it: content in another encoding counts as binary.
func FormatFile(oldPath, path string, before, after *Version) []byte {
	from, to := before.side(), after.side()
	e := edit{Change: overlay.Change{Path: path}, binary: !utf8.Valid(from.content) || !utf8.Valid(to.content)}
	if oldPath != path {
		e.oldPath, e.similarity = oldPath, linesKept(from.content, to.content)
	}
	var out bytes.Buffer
	e.write(&out, from, to)
	return out.Bytes()
}

// linesKept returns the share of a file's lines that a change leaves alone, in percent.
func linesKept(from, to []byte) int {
	if bytes.Equal(from, to) {
		return 100
	}
	var s Stat
	s.count(from, to)
	kept := max(bytes.Count(from, []byte("\n"))-s.Deletions, 0)
	return 100 * kept / (kept + max(s.Additions, s.Deletions))
}
