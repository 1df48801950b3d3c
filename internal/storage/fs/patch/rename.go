package patch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"path"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/berth/berth/internal/storage/fs/overlay"
)

const (
	minSimilarity = 50 // percent, as in git
	spanSize      = 64 // Files are compared by lines, and longer lines in pieces of this size.

	// These bound the search for files that were both moved and edited. Past them, such a file is a deletion and an addition.
	maxSpans = 4 << 20 // in memory
	maxPairs = 1 << 20 // of files with different base names
	maxSteps = 1 << 28 // spans compared
)

// A candidate is a file that was deleted or added, and so may be one end of a rename.
type candidate struct {
	overlay.Node
	edit   *edit
	paired bool
	spans  []span // sorted; nil until they are needed
}

// A span is a line's hash, with its length in the low byte.
type span uint64

func (s span) size() int64 { return int64(s & 0xff) }

type renamer struct {
	ctx          context.Context
	spans, steps int // used so far
	err          error
}

// findRenames joins each deletion with an addition of the same content, or else of the most similar.
func findRenames(ctx context.Context, changes []overlay.Change) ([]edit, error) {
	edits := make([]edit, len(changes))
	var gone, added []*candidate
	for i, c := range changes {
		switch edits[i].Change = c; {
		case c.To == nil && !isEmptyFile(c.From):
			gone = append(gone, &candidate{Node: c.From, edit: &edits[i]})
		case c.From == nil && !isEmptyFile(c.To):
			added = append(added, &candidate{Node: c.To, edit: &edits[i]})
		}
	}
	r := &renamer{ctx: ctx}
	eachGroup(gone, added, (*candidate).size, func(gone, added []*candidate) { eachGroup(gone, added, r.identity, pairEqual) })
	eachGroup(gone, added, (*candidate).baseName, r.pairSimilar)
	r.pairSimilar(unpaired(gone), unpaired(added))
	return slices.DeleteFunc(edits, func(e edit) bool { return e.From == nil && e.To == nil }), r.err
}

// isEmptyFile reports a file whose content says nothing of where it came from.
func isEmptyFile(n overlay.Node) bool { return n.Info().Mode.IsRegular() && n.Info().Size == 0 }

func (c *candidate) baseName() string { return path.Base(c.edit.Path) }

// size is zero for a link, and for no other candidate.
func (c *candidate) size() int64 {
	if !c.Info().Mode.IsRegular() {
		return 0
	}
	return c.Info().Size
}

func unpaired(list []*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(list), func(c *candidate) bool { return c.paired })
}

// eachGroup calls f with the unpaired candidates of each key that both lists have.
func eachGroup[K comparable](gone, added []*candidate, keyOf func(*candidate) K, f func(gone, added []*candidate)) {
	var keys []K
	groups := make(map[K]*[2][]*candidate)
	for i, list := range [2][]*candidate{gone, added} {
		for _, c := range unpaired(list) {
			key := keyOf(c)
			if groups[key] == nil {
				keys, groups[key] = append(keys, key), new([2][]*candidate)
			}
			groups[key][i] = append(groups[key][i], c)
		}
	}
	for _, key := range keys {
		if g := groups[key]; len(g[0]) > 0 && len(g[1]) > 0 {
			f(g[0], g[1])
		}
	}
}

func pair(gone, added *candidate, similarity int) {
	added.edit.From, added.edit.oldPath, added.edit.similarity = gone.Node, gone.edit.Path, similarity
	gone.edit.From, gone.paired, added.paired = nil, true, true
}

// pairEqual pairs files that all have the same content: first those that keep their base name.
func pairEqual(gone, added []*candidate) {
	inOrder := func(gone, added []*candidate) {
		for i := range min(len(gone), len(added)) {
			pair(gone[i], added[i], 100)
		}
	}
	eachGroup(gone, added, (*candidate).baseName, inOrder)
	inOrder(unpaired(gone), unpaired(added))
}

// identity returns a key that only equal content has.
func (r *renamer) identity(c *candidate) string {
	if c.size() > maxSize {
		return c.Info().Content
	}
	sum := sha256.Sum256(r.read(c))
	return string(sum[:])
}

func (r *renamer) read(c *candidate) (content []byte) {
	if r.err = cmp.Or(r.err, r.ctx.Err()); r.err == nil {
		content, r.err = read(c.edit.Path, c.Node)
	}
	return content
}

// pairSimilar pairs files that share at least half their content, the most similar first.
func (r *renamer) pairSimilar(gone, added []*candidate) {
	if len(gone)*len(added) > maxPairs {
		return
	}
	type match struct {
		gone, added *candidate
		similarity  int
	}
	var matches []match
	for _, a := range gone {
		for _, b := range added {
			if similarity := r.similarity(a, b); similarity >= minSimilarity {
				matches = append(matches, match{a, b, similarity})
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return b.similarity - a.similarity })
	for _, m := range matches {
		if !m.gone.paired && !m.added.paired {
			pair(m.gone, m.added, m.similarity)
		}
	}
}

// similarity returns how much of the larger of two different files the other has, in percent.
func (r *renamer) similarity(a, b *candidate) int {
	smaller, larger := min(a.size(), b.size()), max(a.size(), b.size())
	if r.steps++; smaller == 0 || larger > maxSize || 100*smaller < minSimilarity*larger || r.steps > maxSteps {
		return 0
	}
	x, y := r.spansOf(a), r.spansOf(b)
	r.steps += len(x) + len(y)
	var shared int64
	for len(x) > 0 && len(y) > 0 {
		switch {
		case x[0] < y[0]:
			x = x[1:]
		case x[0] > y[0]:
			y = y[1:]
		default:
			shared, x, y = shared+x[0].size(), x[1:], y[1:]
		}
	}
	return min(99, int(100*shared/larger)) // The same lines may be in another order.
}

func (r *renamer) spansOf(c *candidate) []span {
	if c.spans != nil || r.spans > maxSpans {
		return c.spans
	}
	for line := range bytes.Lines(r.read(c)) {
		for piece := range slices.Chunk(line, spanSize) {
			if r.spans++; r.spans > maxSpans {
				c.spans = nil
				return nil
			}
			c.spans = append(c.spans, span(xxhash.Sum64(piece)<<8|uint64(len(piece))))
		}
	}
	slices.Sort(c.spans)
	return c.spans
}
