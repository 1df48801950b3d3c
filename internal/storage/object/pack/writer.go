package pack

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/storage/db"
)

// uploadsAtOnce is how many uploads one writer runs concurrently.
const uploadsAtOnce = 3

// A Writer stores blobs, and pins them against garbage collection until it is closed. It is not safe for concurrent use.
type Writer struct {
	store   *Store
	ctx     context.Context
	fail    context.CancelCauseFunc
	holder  string // empty until it has something to pin
	uploads errgroup.Group
}

// NewWriter returns a Writer, which the caller must close.
func (s *Store) NewWriter(ctx context.Context) *Writer {
	w := &Writer{store: s}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	w.uploads.SetLimit(uploadsAtOnce)
	return w
}

// Put starts uploading, as one pack, the blobs that the bucket lacks. The blobs must be distinct.
func (w *Writer) Put(blobs []db.Blob) error {
	if w.holder == "" {
		w.holder = ident.New("save")
	}
	holder := w.holder
	w.uploads.Go(func() error {
		err := db.ErrCollected
		for errors.Is(err, db.ErrCollected) {
			err = w.store.put(w.ctx, holder, blobs)
		}
		if err != nil {
			w.fail(err)
		}
		return err
	})
	return context.Cause(w.ctx)
}

// Wait returns once all that was put is in the bucket, and indexed.
func (w *Writer) Wait() error { return w.uploads.Wait() }

// Close cancels pending uploads and releases the pins. The database must already refer to every blob that is to be kept.
func (w *Writer) Close() {
	w.fail(context.Canceled)
	if _ = w.uploads.Wait(); w.holder != "" {
		w.store.Unpin(w.holder)
	}
}

func (s *Store) put(ctx context.Context, holder string, blobs []db.Blob) error {
	found, err := s.db.FindBlobs(ctx, index("", blobs).Hashes)
	if err != nil {
		return err
	}
	stored, others := make(map[db.Hash]bool), make(map[string]bool)
	for _, b := range found {
		stored[b.Hash], others[b.Pack] = true, true
	}
	p, err := s.upload(ctx, slices.DeleteFunc(slices.Clone(blobs), func(b db.Blob) bool { return stored[b.Hash] }))
	if err != nil {
		return err
	}
	return s.db.AddPack(ctx, holder, p, slices.Collect(maps.Keys(others)))
}

// upload puts a new pack in the bucket, without indexing it. With no blobs it returns the zero Pack.
func (s *Store) upload(ctx context.Context, blobs []db.Blob) (db.Pack, error) {
	if len(blobs) == 0 {
		return db.Pack{}, nil
	}
	id, data := ident.New("pack"), encode(blobs)
	if err := s.bucket.Put(ctx, keyPrefix+id, data); err != nil {
		return db.Pack{}, err
	}
	// Cache the pack, since the next checkpoint reads it. Without disk space, it is downloaded then.
	if release, err := s.files.Use(ctx, id, func(path string) error { return writeFile(path, data) }); err == nil {
		release()
	}
	places, err := readTable(id, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	s.memory.addTable(places)
	return index(id, blobs), err
}

func index(id string, blobs []db.Blob) db.Pack {
	p := db.Pack{ID: id}
	for i := range blobs {
		p.Hashes, p.Sizes = append(p.Hashes, blobs[i].Hash[:]), append(p.Sizes, int64(len(blobs[i].Data)))
	}
	return p
}
