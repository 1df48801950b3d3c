package patch

import (
	"bytes"
	"cmp"
	"context"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// A Stat sums up what a patch does to one file.
type Stat struct {
	Path    string
	OldPath string // set if it has moved
	// OldMode and Mode are git's, such as "100644". One is empty if the file is new or deleted.
	OldMode, Mode        string
	Additions, Deletions int
	Binary               bool // Its content has changed, and is no text or is too large for a patch. No lines are counted.
}

// Summarize returns a Stat for each file that [Format] would write. It has no limit on their size.
func Summarize(ctx context.Context, changes []overlay.Change) (stats []Stat, _ error) {
	edits, err := findRenames(ctx, changes)
	if err != nil {
		return nil, err
	}
	for _, e := range edits {
		from, to, err := e.load()
		s := Stat{Path: e.Path, OldPath: e.oldPath, OldMode: from.mode, Mode: to.mode}
		switch err = cmp.Or(ctx.Err(), err); {
		case fault.TooLarge.Is(err):
			s.Binary = true
		case err != nil:
			return nil, err
		case e.isEmpty(from, to):
			continue
		case !isText(from.content) || !isText(to.content):
			s.Binary = !bytes.Equal(from.content, to.content)
		case e.changesType():
			s.count(from.content, nil)
			s.count(nil, to.content)
		default:
			s.count(from.content, to.content)
		}
		stats = append(stats, s)
	}
	return stats, nil
}

func (s *Stat) count(from, to []byte) {
	for line := range bytes.Lines(hunks(from, to)) {
		switch line[0] {
		case '+':
			s.Additions++
		case '-':
			s.Deletions++
		}
	}
}
