package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/heavy"
	"github.com/berth/berth/internal/storage/db"
)

// Mark returns the blobs that the named checkpoints use. It fails if damage hides any, because an object missing from a bucket may yet be restored.
func (s *Store) Mark(ctx context.Context, names []string) (map[db.Hash]bool, error) {
	m := s.newMarker(ctx)
	defer m.job.End()
	m.strict = true
	return m.used, m.checkpoints(names)
}

// A marker finds the blobs that checkpoints use.
type marker struct {
	*Store
	ctx    context.Context
	job    *heavy.Job
	strict bool // Damage is an error.
	used   map[db.Hash]bool
	found  func(db.Hash, role) // if set, is called once for each blob
	seen   map[visit]bool      // separate from used: a file can have the same bytes as a directory or a list
}

func (s *Store) newMarker(ctx context.Context) marker {
	return marker{Store: s, ctx: ctx, job: s.heavy.Begin(ctx), used: make(map[db.Hash]bool), seen: make(map[visit]bool)}
}

type visit struct {
	content
	dir bool
}

// A markError says which of many checkpoints could not be read.
type markError struct {
	checkpoint string
	err        error
}

func (e *markError) Error() string { return e.err.Error() }
func (e *markError) Unwrap() error { return e.err }

// Explain adds the chats or snapshots that use a damaged checkpoint to an error from [Store.Mark] or [Store.CopyTo].
func Explain(ctx context.Context, database *db.DB, err error) error {
	e, ok := errors.AsType[*markError](err)
	if !ok || fault.Code(err) != "checkpoint_damaged" {
		return err
	}
	users, _ := database.UsersOf(ctx, e.checkpoint) // Best effort: the damage is the error to report.
	return fmt.Errorf("%w It belongs to: %s. Restore its data, or delete that", err, strings.Join(users, ", "))
}

func (m marker) checkpoints(names []string) error {
	for _, name := range names {
		top, err := parseName(name)
		if err == nil {
			err = m.mark(top, true)
		}
		if err != nil {
			return &markError{name, cmp.Or(context.Cause(m.ctx), err)}
		}
	}
	return nil
}

func (m marker) use(hash db.Hash, as role) {
	if m.found != nil && !m.used[hash] {
		m.found(hash, as)
	}
	m.used[hash] = true
}

func (m marker) mark(c content, dir bool) error {
	switch {
	case c.size == 0 || m.seen[visit{c, dir}]:
		return nil
	case !dir && !c.listed:
		m.use(c.hash, fileData)
		return nil
	}
	m.job.Step(0)
	m.seen[visit{c, dir}] = true
	m.use(c.hash, structure)
	chunks := fileData
	if dir {
		chunks = structure
	}
	extents, err := m.extents(c)
	for _, x := range extents {
		m.use(x.hash, chunks)
	}
	var entries []entry
	if dir && err == nil {
		entries, err = m.entries(c)
	}
	if fault.Code(err) == "checkpoint_damaged" && !m.strict { // The blobs below it are already unreachable.
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = m.mark(entries[i].content, entries[i].mode.IsDir())
	}
	return cmp.Or(err, m.ctx.Err())
}
