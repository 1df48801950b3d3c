// Package pack stores a cluster's blobs in its bucket, grouped into objects called packs.
//
// The database indexes which packs contain a blob. A pack is uploaded before it is indexed, and leaves the index before it
// is deleted. A node downloads a pack whole, and keeps it in a cache on its disk.
package pack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/space"
	"github.com/berth/berth/internal/storage/object/bucket"
	"github.com/berth/berth/internal/storage/object/cache"
)

const (
	keyPrefix = "packs/"
	// UnpinDelay is how long unpinning may be deferred, so that many pins are released in one write.
	UnpinDelay = time.Second
)

// A Store is safe for concurrent use, by any number of nodes.
type Store struct {
	db     *db.DB
	bucket *bucket.Bucket
	files  *cache.Dir
	memory memory

	ctx       context.Context // for reads; cancelled by Close
	cancel    context.CancelFunc
	unpinning sync.WaitGroup

	mu    sync.Mutex
	ended []string // holders whose pins are still to be released
}

// Open returns the store in a bucket, with a cache of at most limit bytes in dir.
func Open(ctx context.Context, database *db.DB, b *bucket.Bucket, dir string, limit int64) (*Store, error) {
	files, err := cache.Open(dir, limit, fileSize, os.RemoveAll)
	if err != nil {
		return nil, err
	}
	s := &Store{db: database, bucket: b, files: files}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.unpinning.Go(func() {
		for ticks := time.Tick(UnpinDelay); s.ctx.Err() == nil; {
			select {
			case <-ticks:
			case <-s.ctx.Done():
			}
			s.endPins(context.WithoutCancel(s.ctx))
		}
	})
	return s, nil
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return max(info.Size(), 4<<10)
}

// Close ends the store's work in the background.
func (s *Store) Close() {
	s.cancel()
	s.unpinning.Wait()
}

// Unpin releases the holders' pins within about [UnpinDelay].
func (s *Store) Unpin(holders ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = append(s.ended, holders...)
}

func (s *Store) endPins(ctx context.Context) {
	s.mu.Lock()
	holders := s.ended
	s.ended = nil
	s.mu.Unlock()
	if len(holders) > 0 && s.db.Unpin(ctx, holders) != nil {
		s.Unpin(holders...)
	}
}

// Get returns a blob, but never one that differs from its hash. The caller must not change it.
func (s *Store) Get(hash db.Hash) ([]byte, error) {
	if p, ok := s.memory.place(hash); ok {
		if data, err := s.read(p); !errors.Is(err, errDamaged) {
			return data, err
		}
	}
	// Collection may move the blob at any moment, so the index is asked again after each failure.
	for tried := []string(nil); ; {
		ids, err := s.db.PacksWith(s.ctx, hash)
		if err != nil {
			return nil, err
		}
		if ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(tried, id) }); len(ids) == 0 {
			return nil, db.Lost(hash)
		}
		id := ids[0]
		data, err := s.readFrom(id, hash)
		if errors.Is(err, errDamaged) { // Perhaps only the cached copy is damaged.
			_ = os.Remove(s.files.Path(id))
			data, err = s.readFrom(id, hash)
		}
		if !errors.Is(err, errDamaged) {
			return data, err
		}
		if err := s.db.MarkDamaged(s.ctx, id); err != nil {
			slog.Warn("cannot record that a pack is damaged", "pack", id, "error", err)
		}
		tried = append(tried, id)
	}
}

// readFrom reads a blob from a pack without using cached tables, and then caches the pack's table.
func (s *Store) readFrom(id string, hash db.Hash) ([]byte, error) {
	var places []place
	err := s.open(id, func(r *io.SectionReader) (err error) {
		places, err = readTable(id, r)
		return err
	})
	i := slices.IndexFunc(places, func(p place) bool { return p.hash == hash })
	if i < 0 {
		return nil, cmp.Or(err, errDamaged)
	}
	s.memory.addTable(places)
	return s.read(places[i])
}

func (s *Store) read(p place) ([]byte, error) {
	plain, ok := s.memory.frame(p.frame)
	if !ok {
		err := s.open(p.frame.pack, func(r *io.SectionReader) (err error) {
			plain, err = p.frame.read(r)
			return err
		})
		if err != nil {
			return nil, err
		}
		s.memory.addFrame(p.frame, plain)
	}
	return p.cut(plain)
}

// open calls use with this node's copy of a pack, downloading it first if needed.
func (s *Store) open(id string, use func(*io.SectionReader) error) error {
	var data []byte
	release, err := s.files.Use(s.ctx, id, func(path string) (err error) {
		data, err = s.bucket.Get(s.ctx, keyPrefix+id)
		if errors.Is(err, bucket.ErrNotFound) {
			return errDamaged
		} else if err != nil {
			return err
		}
		return writeFile(path, data)
	})
	if errors.Is(err, syscall.ENOSPC) { // Read from memory: a node must be able to save sandboxes to free its disk.
		return use(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	}
	if err != nil {
		return err
	}
	defer release()
	f, err := os.Open(s.files.Path(id))
	if errors.Is(err, os.ErrNotExist) { // Another reader has found it damaged.
		return s.open(id, use)
	} else if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(f, 0, size))
}

// writeFile writes a cached copy without syncing. A copy corrupted by a crash is detected, and downloaded again.
func writeFile(path string, data []byte) error {
	if space.Disk(filepath.Dir(path)).Level().Short() { // A cached copy must not use the disk's headroom.
		return space.ErrFull
	}
	err := os.WriteFile(path+".part", data, 0o600)
	if err == nil {
		err = os.Rename(path+".part", path)
	}
	if err != nil {
		_ = os.Remove(path + ".part")
	}
	return err
}
