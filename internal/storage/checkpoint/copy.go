package checkpoint

import (
	"cmp"
	"context"

	"github.com/berth/berth/internal/storage/db"
)

// CopyTo stores checkpoints in dest too. Nothing may collect dest before they are listed there.
func (s *Store) CopyTo(ctx context.Context, dest *Store, names []string) error {
	w := dest.newWriter(ctx)
	defer w.close()
	err := s.eachBlob(ctx, names, func(as role, data []byte) error {
		_, err := w.put(as, data)
		return err
	})
	if err != nil {
		return err
	}
	return w.flush()
}

// Verify reads all of some checkpoints, checks each blob by its hash, and returns the bytes that it read.
func (s *Store) Verify(ctx context.Context, names []string) (size int64, err error) {
	err = s.eachBlob(ctx, names, func(_ role, data []byte) error {
		size += int64(len(data))
		return nil
	})
	return size, err
}

// eachBlob gives f each blob once, with neighbours together.
func (s *Store) eachBlob(ctx context.Context, names []string, f func(role, []byte) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m := s.newMarker(ctx)
	m.found = func(hash db.Hash, as role) {
		if ctx.Err() != nil {
			return
		}
		data, err := s.get(hash)
		if err == nil {
			err = f(as, data)
		}
		if err != nil {
			fail(err)
		}
	}
	return cmp.Or(m.checkpoints(names), context.Cause(ctx))
}
