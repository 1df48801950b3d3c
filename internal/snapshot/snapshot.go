// Package snapshot keeps immutable filesystems: their layers on disk, and
// their records in the store.
//
// A layer is written in a scratch directory and renamed into place. A snapshot
// is recorded only when its layers are on disk for good, and layers that no
// snapshot has are removed at the next start. So a crash leaves no half snapshot.
package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/store"
)

// DefaultID names the default snapshot wherever an id is taken.
const DefaultID = "default"

// A Store holds snapshots.
type Store struct {
	db        *store.DB
	trash     *layer.Trash
	layers    string
	scratch   string
	defaultID string
}

// Open opens the store below dir, and clears away unfinished work.
func Open(ctx context.Context, dir string, db *store.DB, trash *layer.Trash) (*Store, error) {
	s := &Store{db: db, trash: trash, layers: filepath.Join(dir, "layers"), scratch: filepath.Join(dir, "scratch")}
	if err := errors.Join(os.MkdirAll(s.layers, 0o700), os.MkdirAll(s.scratch, 0o700)); err != nil {
		return nil, err
	}
	snapshots, err := db.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	used := make(map[string]bool)
	for _, snap := range snapshots {
		for _, l := range snap.Layers {
			used[l.ID] = true
		}
	}
	return s, errors.Join(trash.Sweep(s.layers, used), trash.Sweep(s.scratch, nil))
}

// SetDefault gives [DefaultID] its meaning. It must be called before the store is shared.
func (s *Store) SetDefault(id string) { s.defaultID = id }

// Get returns a snapshot.
func (s *Store) Get(ctx context.Context, id string) (store.Snapshot, error) {
	if id == DefaultID {
		id = s.defaultID
	}
	return s.db.Snapshot(ctx, id)
}

// Cached returns the newest snapshot that was made with a cache key.
func (s *Store) Cached(ctx context.Context, key string) (snap store.Snapshot, ok bool, err error) {
	snap, err = s.db.CachedSnapshot(ctx, key)
	if fault.NotFound.Is(err) {
		return snap, false, nil
	}
	return snap, err == nil, err
}

// Spec describes a sandbox that starts from snap and writes to dir.
func (s *Store) Spec(snap store.Snapshot, dir string) (sandbox.Spec, error) {
	spec := sandbox.Spec{Dir: dir, HostUsr: snap.HostUsr != "", Env: snap.Env}
	if snap.Format != layer.HostFormat() {
		owner := map[layer.Format]string{layer.Shifted: "root", layer.Single: "an ordinary user"}[snap.Format]
		return spec, fault.Unconfigured.New("snapshot_format", "Snapshot %s was made by a server that ran as %s, and opens only under such a server.", snap.ID, owner)
	}
	for _, l := range snap.Layers {
		spec.Layers = append(spec.Layers, filepath.Join(s.layers, l.ID))
	}
	return spec, nil
}

// WriteLayer returns the layer called id. Unless it is there already, fill writes it.
func (s *Store) WriteLayer(id string, fill func(*layer.Writer) error) (store.Layer, error) {
	dir := filepath.Join(s.layers, id)
	if _, err := os.Stat(dir); err != nil {
		tmp := filepath.Join(s.scratch, ident.New("layer"))
		defer s.trash.Put(tmp) //nolint:errcheck // The next start sweeps it too.
		w := layer.HostFormat().NewWriter(tmp)
		if err := errors.Join(fill(w), w.Err()); err != nil {
			return store.Layer{}, err
		}
		if err := os.Rename(tmp, dir); err != nil {
			return store.Layer{}, err
		}
	}
	return store.Layer{ID: id, Size: diskUsage(dir)}, nil
}

// Create records a snapshot, once its layers are on disk for good.
func (s *Store) Create(ctx context.Context, key string, content store.Content) (store.Snapshot, error) {
	if err := layer.Sync(s.layers); err != nil {
		return store.Snapshot{}, err
	}
	content.Format = layer.HostFormat()
	snap := store.Snapshot{ID: ident.New("snap"), CacheKey: key, CreatedAt: store.Now(), Content: content}
	return snap, s.db.CreateSnapshot(ctx, snap)
}

// diskUsage adds up the blocks of what can be read below dir.
func diskUsage(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			size += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return size
}
