package snapshot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/berth/berth/internal/cache"
	"github.com/berth/berth/internal/checkpoint"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/store"
)

// In a cluster, each layer is also a checkpoint in the bucket, and the
// directory of layers is only a cache of those.
type cluster struct {
	packs  *pack.Store
	layers *cache.Dir
}

// OpenCluster opens the store of one node of many. Below dir it keeps the
// layers that are in use, and others up to limit bytes in all.
func OpenCluster(ctx context.Context, dir string, db *store.DB, packs *pack.Store, trash *layer.Trash, limit int64) (*Store, error) {
	s, err := open(ctx, dir, db, trash)
	if err != nil {
		return nil, err
	}
	layers, err := cache.Open(s.layers, limit, diskUsage, trash.Put)
	if err != nil {
		return nil, err
	}
	s.cluster, s.checkpoints = &cluster{packs, layers}, checkpoint.NewPacked(packs, layer.HostFormat())
	s.background(ctx, s.tidyBucket)
	return s, nil
}

// Use keeps layers on this machine's disk until release is called, and fetches those that are missing.
func (s *Store) Use(ctx context.Context, layers []store.Layer) (release func(), _ error) {
	if s.cluster == nil {
		return func() {}, nil
	}
	var releases []func()
	release = func() {
		for _, f := range releases {
			f()
		}
	}
	for _, l := range layers {
		done, err := s.cluster.layers.Use(ctx, l.ID, func(dest string) error { return s.fetch(ctx, l, dest) })
		if err != nil {
			release()
			return nil, err
		}
		releases = append(releases, done)
	}
	return release, nil
}

func (s *Store) fetch(ctx context.Context, l store.Layer, dest string) error {
	names, err := s.layerCheckpoints(ctx, []store.Layer{l})
	if err != nil {
		return err
	}
	tmp := filepath.Join(s.scratch, ident.New("tmp"))
	if err = s.checkpoints.Restore(ctx, names[0], tmp); err == nil {
		err = install(tmp, dest)
	}
	return errors.Join(err, s.trash.Put(tmp))
}

// install syncs first: after a crash, a layer that is there is taken to be whole.
func install(dir, dest string) error {
	if err := layer.Sync(dir); err != nil {
		return err
	}
	return os.Rename(dir, dest)
}

// layerCheckpoints returns the checkpoint that each layer is in the bucket.
func (s *Store) layerCheckpoints(ctx context.Context, layers []store.Layer) ([]string, error) {
	byID, err := s.db.LayerCheckpoints(ctx, layerIDs(layers))
	if err != nil {
		return nil, err
	}
	names := make([]string, len(layers))
	for i, l := range layers {
		var ok bool
		if names[i], ok = byID[l.ID]; !ok {
			return nil, fault.NotFound.New("snapshot_not_found", "The snapshot has been deleted.")
		}
	}
	return names, nil
}

func layerIDs(layers []store.Layer) []string {
	ids := make([]string, len(layers))
	for i, l := range layers {
		ids[i] = l.ID
	}
	return ids
}

// Lacks reports whether a sandbox on snap would first have to fetch a layer.
func (s *Store) Lacks(snap store.Snapshot) bool {
	return s.cluster != nil && slices.ContainsFunc(s.paths(snap.Layers), func(dir string) bool { return !exists(dir) })
}

// Alone waits until no other node is making the snapshot with a cache key, unless that takes very long.
func (s *Store) Alone(ctx context.Context, key string) (done func()) {
	if s.cluster == nil {
		return func() {}
	}
	return s.db.Alone(ctx, key, 5*time.Minute)
}

// pin keeps every node from collecting those of the layers that are in the bucket.
func (h *Hold) pin(ctx context.Context, layers []store.Layer) error {
	if h.store.cluster == nil {
		return nil
	}
	if h.holder == "" {
		h.holder = ident.New("hold")
	}
	return h.store.db.PinLayers(ctx, h.holder, layerIDs(layers))
}

// upload makes sure that layers are in the bucket. It must come after pin, and pins what it adds.
func (h *Hold) upload(ctx context.Context, layers []store.Layer) error {
	s := h.store
	pinned, err := s.db.PinnedLayers(ctx, h.holder)
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(layers), func(l store.Layer) bool { return slices.Contains(pinned, l.ID) })
	release, err := s.Use(ctx, missing)
	if err != nil {
		return err
	}
	defer release()
	for i, dir := range s.paths(missing) {
		err := s.checkpoints.Save(ctx, checkpoint.Source{Dir: dir}, func(name string) error { return s.db.AddLayer(ctx, h.holder, missing[i].ID, name) })
		if err != nil {
			return err
		}
	}
	return nil
}
