package chat

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/pool"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
	"github.com/berth/berth/internal/tools"
)

// newSandbox returns a sandbox for c, a chat that is being made.
func (s *Service) newSandbox(ctx context.Context, c Chat, snap store.Snapshot) (string, error) {
	if !s.canWarm(ctx, c) {
		return s.cfg.Fleet.Create(ctx, snap.ID)
	}
	return s.spareOrNew(ctx, pool.Kind{
		Key: snap.ID + " " + startKey(c, relay.Pair{}), Snapshot: snap,
		Start: func(ctx context.Context, live *fleet.Live) error { return s.startEarly(ctx, live, c, spareTimeout) },
		Rare:  snap.Kind == store.Checkpoint || personal(c.Settings),
	})
}

// NewPlainSandbox returns a sandbox for no chat.
func (s *Service) NewPlainSandbox(ctx context.Context, snap store.Snapshot) (string, error) {
	return s.spareOrNew(ctx, pool.Kind{Key: snap.ID, Snapshot: snap, Start: func(context.Context, *fleet.Live) error { return nil }, Rare: true})
}

func (s *Service) spareOrNew(ctx context.Context, kind pool.Kind) (string, error) {
	kind.Tenant = tenant.Of(ctx)
	id, err := s.pool.Take(ctx, kind)
	if s.cfg.Metrics.PoolTake(id != ""); id != "" || err != nil {
		return id, err
	}
	return s.cfg.Fleet.Create(ctx, kind.Snapshot.ID)
}

// personal reports whether settings have a part that apps commonly fill in for each user.
func personal(s Settings) bool {
	return s.Agent == "" && s.Instructions != "" || len(s.Env) > 0 ||
		slices.ContainsFunc(s.Tools.MCP, func(m tools.Server) bool { return len(m.Headers)+len(m.Env) > 0 })
}

// lastTurn tells the pool when starting a spare would be in the way.
func (s *Service) lastTurn() (running bool, began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.claims)+len(s.warming) > 0, s.claimed
}

// Spares returns how many sandboxes of the pool are ready, and how many are still to be started.
func (s *Service) Spares() (ready, starting int) { return s.pool.Count() }
