package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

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

// Tidy asks for the checkpoints that nothing has any more to be freed, in the background.
func (s *Store) Tidy() {
	select {
	case s.untidy <- struct{}{}:
	default:
	}
}

// tidy serves Tidy until ctx ends. Each run reads every directory of every
// checkpoint, so it rests in between for ten times as long as that took.
func (s *Store) tidy(ctx context.Context) {
	for rest := time.Duration(0); ; {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return
		}
		select {
		case <-s.untidy:
		case <-ctx.Done():
			return
		}
		began := time.Now()
		err := s.db.PruneCheckpoints(ctx)
		s.mu.Lock()
		err = errors.Join(err, s.collectLocked(ctx))
		s.mu.Unlock()
		if err := errors.Join(err, s.checkpoints.Collect(ctx, s.db.Checkpoints)); err != nil && ctx.Err() == nil {
			slog.Warn("cannot free unused checkpoints", "error", err)
		}
		rest = min(10*time.Since(began), 10*time.Minute)
	}
}
