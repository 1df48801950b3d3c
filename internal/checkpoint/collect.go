package checkpoint

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/store"
)

// Collect deletes the blobs that no listed checkpoint has. Checkpoints may be
// saved meanwhile. Calls must not overlap.
func (s *Store) Collect(ctx context.Context, listed func(context.Context) ([]string, error)) error {
	// From here on, a checkpoint is either listed already, or will be noted.
	if err := s.alone(ctx, func() error { s.takeRecent([]string{}); return nil }); err != nil {
		return err
	}
	defer s.takeRecent(nil)
	m := s.newMarker(ctx)
	names, err := listed(ctx)
	if err == nil {
		err = m.checkpoints(names)
	}
	if err != nil {
		return err
	}
	for after := []byte(nil); ; {
		page, err := s.blobs.Hashes(ctx, after)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return s.blobs.Shrink(ctx)
		}
		after = page[len(page)-1]
		if err := m.sweep(page); err != nil {
			return err
		}
	}
}

// Mark returns the blobs that checkpoints have.
func (s *Store) Mark(ctx context.Context, names []string) (map[store.Hash]bool, error) {
	m := s.newMarker(ctx)
	return m.used, m.checkpoints(names)
}

// alone runs f when no checkpoint is being saved. It makes none wait for another.
func (s *Store) alone(ctx context.Context, f func() error) error {
	for !s.writing.TryLock() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer s.writing.Unlock()
	return f()
}

func (s *Store) noteRecent(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent != nil {
		s.recent = append(s.recent, name)
	}
}

func (s *Store) takeRecent(next []string) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	names, s.recent = s.recent, next
	return names
}

type marker struct {
	*Store
	ctx   context.Context
	used  map[store.Hash]bool
	found func(store.Hash, role) // if set, is told of each blob once
	seen  map[visit]bool         // apart from used: a file can have the same bytes as a directory or a list
}

func (s *Store) newMarker(ctx context.Context) marker {
	return marker{Store: s, ctx: ctx, used: make(map[store.Hash]bool), seen: make(map[visit]bool)}
}

type visit struct {
	content
	dir bool
}

func (m marker) sweep(page [][]byte) error {
	isUsed := func(hash []byte) bool { return m.used[store.Hash(hash)] }
	if page = slices.DeleteFunc(page, isUsed); len(page) == 0 {
		return nil
	}
	return m.alone(m.ctx, func() error {
		if err := m.checkpoints(m.takeRecent([]string{})); err != nil {
			return err
		}
		return m.blobs.Delete(m.ctx, slices.DeleteFunc(page, isUsed))
	})
}

func (m marker) checkpoints(names []string) error {
	for _, name := range names {
		top, err := parseName(name)
		if err == nil {
			err = m.mark(top, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m marker) use(hash store.Hash, as role) {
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
	if fault.Code(err) == "checkpoint_damaged" { // What lies below it is lost already.
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = m.mark(entries[i].content, entries[i].mode.IsDir())
	}
	if err != nil {
		return err
	}
	return m.ctx.Err()
}
