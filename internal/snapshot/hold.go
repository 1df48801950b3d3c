package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/berth/berth/internal/du"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/store"
)

// maxLayers is how many layers may lie on a base before they are squashed.
// Each one slows every lookup of a missing file.
const maxLayers = 16

// A Hold is work on snapshots. Until it is released, the snapshots that it has
// seen cannot be deleted, and the layers that it has made are not collected.
// Its methods must not overlap.
type Hold struct {
	store      *Store
	ids        []string // guarded by store.mu
	layers     []string // likewise; those that it makes
	scratch    []string
	unrecorded bool // It has sealed a layer since it last recorded a snapshot.

	// In a cluster, another node can delete a snapshot that the hold has seen, but not its layers.
	holder   string   // of its pins, if it has any
	releases []func() // of the layers that it has made, from the cache
}

// Hold begins work on snapshots.
func (s *Store) Hold() *Hold {
	h := &Hold{store: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds[h] = true
	return h
}

// Release ends the work, and clears away what it left unfinished.
func (h *Hold) Release() {
	s := h.store
	var err error
	for _, dir := range h.scratch {
		err = errors.Join(err, s.trash.Put(dir))
	}
	for _, release := range h.releases {
		release()
	}
	if h.holder != "" {
		s.cluster.packs.Unpin(h.holder)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.holds, h)
	if s.garbage = s.garbage || h.unrecorded; s.garbage {
		err = errors.Join(err, s.collectLocked(context.Background()))
	}
	if err != nil {
		slog.Warn("cannot clear away unused layers", "error", err)
	}
}

// keep holds what find returns.
func (h *Hold) keep(ctx context.Context, find func() (store.Snapshot, error)) (store.Snapshot, error) {
	h.store.mu.Lock()
	snap, err := find()
	h.ids = append(h.ids, snap.ID)
	h.store.mu.Unlock()
	if err != nil {
		return snap, err
	}
	return snap, h.pin(ctx, snap.Layers)
}

// everyLayer, among those that a hold keeps, stops all collection of layers.
const everyLayer = "*"

func (h *Hold) keepLayer(id string) {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	h.layers = append(h.layers, id)
}

// Get returns a snapshot.
func (h *Hold) Get(ctx context.Context, id string) (store.Snapshot, error) {
	return h.keep(ctx, func() (store.Snapshot, error) { return h.store.FindCurrent(ctx, id) })
}

// Cached returns the newest snapshot that was made with a cache key.
func (h *Hold) Cached(ctx context.Context, key string) (snap store.Snapshot, ok bool, err error) {
	snap, err = h.keep(ctx, func() (store.Snapshot, error) { return h.store.db.CachedSnapshot(ctx, key) })
	if fault.NotFound.Is(err) {
		return snap, false, nil
	}
	return snap, err == nil, err
}

// Scratch returns an unused path on the layers' filesystem.
func (h *Hold) Scratch() string {
	dir := filepath.Join(h.store.scratch, ident.New("tmp"))
	h.scratch = append(h.scratch, dir)
	return dir
}

// Seal makes a layer of a directory that nothing has mounted, by renaming it.
func (h *Hold) Seal(dir string) (store.Layer, error) { return h.seal(dir, ident.New("layer")) }

func (h *Hold) seal(dir, id string) (store.Layer, error) {
	h.unrecorded = true
	h.keepLayer(id)
	dest := filepath.Join(h.store.layers, id)
	if c := h.store.cluster; c != nil {
		release, err := c.layers.Use(context.Background(), id, func(dest string) error { return install(dir, dest) })
		if err != nil {
			return store.Layer{}, err
		}
		h.releases = append(h.releases, release)
	} else if err := os.Rename(dir, dest); err != nil && !errors.Is(err, fs.ErrExist) { // Another hold has made the same.
		return store.Layer{}, err
	}
	return store.Layer{ID: id, Size: diskUsage(dest)}, nil
}

// WriteLayer returns the layer called id. Unless it is there already, fill writes it.
func (h *Hold) WriteLayer(id string, fill func(*layer.Writer) error) (store.Layer, error) {
	h.keepLayer(id)
	if dir := filepath.Join(h.store.layers, id); h.has(id) {
		return store.Layer{ID: id, Size: diskUsage(dir)}, nil
	}
	tmp := h.Scratch()
	w := layer.HostFormat().NewWriter(tmp)
	if err := errors.Join(fill(w), w.Err()); err != nil {
		return store.Layer{}, err
	}
	return h.seal(tmp, id)
}

// has reports whether a layer is on disk, where it then stays for as long as the hold.
func (h *Hold) has(id string) bool {
	c := h.store.cluster
	if c == nil {
		return exists(filepath.Join(h.store.layers, id))
	}
	release, err := c.layers.Use(context.Background(), id, func(string) error { return fs.ErrNotExist })
	if err == nil {
		h.releases = append(h.releases, release)
	}
	return err == nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Create records a snapshot, once its layers are on disk, or in the bucket, for good.
func (h *Hold) Create(ctx context.Context, kind store.Kind, key string, content store.Content) (store.Snapshot, error) {
	return h.create(ctx, store.Snapshot{Kind: kind, CacheKey: key, Content: content})
}

func (h *Hold) create(ctx context.Context, snap store.Snapshot) (store.Snapshot, error) {
	s := h.store
	snap.ID, snap.CreatedAt, snap.Format = ident.New("snap"), store.Now(), layer.HostFormat()
	if len(snap.Layers)-snap.BaseLayers > maxLayers {
		h.squash(ctx, &snap.Content)
	}
	_, err := h.keep(ctx, func() (store.Snapshot, error) { return snap, nil })
	if s.cluster == nil {
		err = layer.Sync(s.layers)
	} else if err == nil {
		err = h.upload(ctx, snap.Layers)
	}
	if err == nil {
		err = s.db.CreateSnapshot(ctx, snap)
	}
	h.unrecorded = err != nil
	return snap, err
}

// squash replaces the layers above the base by one. If it cannot, as when an
// ordinary user's server meets an unreadable directory, they stay as they are.
func (h *Hold) squash(ctx context.Context, content *store.Content) {
	s := h.store
	base, above := content.Layers[:content.BaseLayers], content.Layers[content.BaseLayers:]
	tmp := h.Scratch()
	var squashed store.Layer
	release, err := s.Use(ctx, content.Layers)
	if err != nil { // The next step tries again.
		return
	}
	defer release()
	err = content.Format.Squash(tmp, s.paths(above), s.paths(base), content.HostUsr != "")
	if err == nil {
		squashed, err = h.Seal(tmp)
	}
	if err != nil {
		slog.Warn("cannot squash a snapshot's layers", "layers", len(above), "error", err)
		if content.Format == layer.Single { // which has no redirects, so later layers can be squashed above these
			content.BaseLayers = len(content.Layers)
		}
		return
	}
	content.Layers = append(slices.Clone(base), squashed)
	s.markGarbage() // The newest of them is in no snapshot.
}

// Keep makes a step's snapshot the result of a build, which pruning spares.
func (h *Hold) Keep(ctx context.Context, snap store.Snapshot) error {
	if snap.Kind != store.Step {
		return nil
	}
	db := h.store.db
	if err := db.KeepSnapshot(ctx, snap.ID); err != nil || h.store.cluster == nil {
		return err
	}
	if _, err := db.Snapshot(ctx, snap.ID); !fault.NotFound.Is(err) {
		return err
	}
	snap.Kind = store.Built // Another node has pruned it meanwhile.
	if err := h.upload(ctx, snap.Layers); err != nil {
		return err
	}
	return db.CreateSnapshot(ctx, snap)
}

// diskUsage measures a layer as its sandbox's limit did.
func diskUsage(dir string) int64 {
	var tally du.Tally
	_ = tally.AddTree(dir) // Sizes are only shown, and steer a cache, so a part will do.
	return tally.Bytes
}
