package chat

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// These bound a start that no turn has asked for. A chat's own may be waiting for its MCP servers.
const (
	spareTimeout = time.Minute
	warmTimeout  = spareTimeout + driver.MCPStartTimeout
)

// newSandbox returns a sandbox for c, a chat that is being made.
func (s *Service) newSandbox(ctx context.Context, c Chat, snap db.Snapshot) (string, error) {
	if !s.canWarm(ctx, c) {
		return s.cfg.Fleet.Create(ctx, snap)
	}
	return s.cfg.Fleet.CreateWarm(ctx, fleet.Kind{
		Key: snap.ID + " " + startKey(c, relay.Pair{}), Snapshot: snap, Rare: snap.Kind == db.Checkpoint || personal(c.Settings),
		Start: func(ctx context.Context, lease *fleet.Lease) error { return s.startEarly(ctx, lease, c, spareTimeout) },
	})
}

// personal reports whether settings have a part that apps commonly fill in for each user.
func personal(s Settings) bool {
	return s.Agent == "" && s.Instructions != "" || len(s.Env) > 0 ||
		slices.ContainsFunc(s.Tools.MCP, func(m tools.Server) bool { return len(m.Headers)+len(m.Env) > 0 })
}

// canWarm reports whether c's CLI needs nothing that only a turn brings.
func (s *Service) canWarm(ctx context.Context, c Chat) bool {
	return s.clis.CheckKey(ctx, c.CLI) == nil && c.checkSecrets() == nil && c.Settings.Tools.CheckPair(relay.Pair{}) == nil
}

// Warm starts a parked chat's CLI in the background, since a message is likely
// to come. It takes no other chat's place, and any failure is left for that turn to meet.
func (s *Service) Warm(c Chat) {
	if s.IsLive(c) {
		return
	}
	s.spawn(func(ctx context.Context) {
		if s.warmUps.TryAcquire(1) {
			defer s.warmUps.Release(1)
			_ = s.warm(tenant.With(ctx, c.Tenant), c)
		}
	})
}

func (s *Service) warm(ctx context.Context, c Chat) error {
	if record, err := s.cfg.DB.Standalone(ctx, c.SandboxID); err != nil || record.Stopped() || !s.canWarm(ctx, c) { // An app that has stopped it means it.
		return err
	}
	lease, err := s.cfg.Fleet.Acquire(ctx, c.SandboxID, fleet.WarmUp)
	if err != nil {
		return err
	}
	defer lease.Release()
	if c, err = s.Reload(ctx, c); err != nil {
		return err
	}
	return s.startEarly(ctx, lease, c, warmTimeout)
}

// startEarly starts c's CLI, and waits until that is ready or the lease is cancelled. The start goes on even then, since a turn may want it.
func (s *Service) startEarly(ctx context.Context, lease *fleet.Lease, c Chat, timeout time.Duration) error {
	if err := context.Cause(lease.Context()); err != nil {
		return err
	}
	lease.SetAccess(c.Settings.access())
	r := s.startCLI(ctx, lease, c, relay.Pair{})
	defer time.AfterFunc(timeout, r.abandon).Stop()
	return r.wait(lease.Context())
}
