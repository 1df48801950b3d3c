package snapshot

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/store"
)

// Layered returns a snapshot with the files of snap and no checkpoint, to build on.
func (w *Writer) Layered(ctx context.Context, snap store.Snapshot) (store.Snapshot, error) {
	if snap.Kind != store.Checkpoint {
		return snap, nil
	}
	key := "layered " + snap.ID
	if cached, ok, err := w.Cached(ctx, key); ok || err != nil {
		return cached, err
	}
	return w.flatten(ctx, store.Snapshot{Kind: store.Step, CacheKey: key, Content: snap.Content}, snap.Checkpoint)
}

// Flatten records a sandbox's checkpoint as a snapshot of layers, which is kept
// like a build's, and from which sandboxes start with nothing to restore.
func (w *Writer) Flatten(ctx context.Context, snap store.Snapshot) (store.Snapshot, error) {
	return w.flatten(ctx, store.Snapshot{Kind: store.Built, Content: snap.Content, SandboxID: snap.SandboxID, ExpiresAt: snap.ExpiresAt}, snap.Checkpoint)
}

func (w *Writer) flatten(ctx context.Context, snap store.Snapshot, checkpoint string) (store.Snapshot, error) {
	dir := w.Scratch()
	if err := w.store.checkpoints.Restore(ctx, checkpoint, dir); err != nil {
		return snap, err
	}
	sealed, err := w.Seal(dir)
	if err != nil {
		return snap, err
	}
	snap.Layers = append(slices.Clone(snap.Layers), sealed)
	return w.create(ctx, snap)
}
