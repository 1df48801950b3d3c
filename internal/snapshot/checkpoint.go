package snapshot

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/checkpoint"
	"github.com/berth/berth/internal/store"
)

// Checkpoints returns the store of the snapshots' checkpoints.
func (s *Store) Checkpoints() *checkpoint.Store { return s.checkpoints }

// Layered returns a snapshot with the files of snap and no checkpoint, to build on.
func (h *Hold) Layered(ctx context.Context, snap store.Snapshot) (store.Snapshot, error) {
	if snap.Kind != store.Checkpoint {
		return snap, nil
	}
	key := "layered " + snap.ID
	if cached, ok, err := h.Cached(ctx, key); ok || err != nil {
		return cached, err
	}
	return h.flatten(ctx, store.Snapshot{Kind: store.Step, CacheKey: key, Content: snap.Content}, snap.Checkpoint)
}

// Flatten records a sandbox's checkpoint as a snapshot of layers, which is kept
// like a build's, and from which sandboxes start with nothing to restore.
func (h *Hold) Flatten(ctx context.Context, snap store.Snapshot) (store.Snapshot, error) {
	return h.flatten(ctx, store.Snapshot{Kind: store.Built, Content: snap.Content, SandboxID: snap.SandboxID, ExpiresAt: snap.ExpiresAt}, snap.Checkpoint)
}

func (h *Hold) flatten(ctx context.Context, snap store.Snapshot, checkpoint string) (store.Snapshot, error) {
	dir := h.Scratch()
	if err := h.store.checkpoints.Restore(ctx, checkpoint, dir); err != nil {
		return snap, err
	}
	sealed, err := h.Seal(dir)
	if err != nil {
		return snap, err
	}
	snap.Layers = append(slices.Clone(snap.Layers), sealed)
	return h.create(ctx, snap)
}
