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
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
)

// Time limits for starting a CLI ahead of a turn. An existing chat's CLI may also have to wait for its MCP servers.
const (
	spareTimeout = time.Minute
	warmTimeout  = spareTimeout + driver.MCPStartTimeout
)

// newSandbox creates the sandbox for a new chat, from the pool of warm ones if possible.
func (s *Service) newSandbox(ctx context.Context, c Chat, snap db.Snapshot) (string, error) {
	to, ok := s.canWarm(ctx, c)
	if !ok || c.Settings.Source != nil { // A CLI reads the project as it starts.
		return s.cfg.Fleet.Create(ctx, snap)
	}
	c.Settings = c.Settings.withoutTokens() // The spares will be other chats'.
	c.Settings.Services = nil
	return s.cfg.Fleet.CreateWarm(ctx, fleet.Kind{
		Key: snap.ID + " " + startKey(c, to, relay.Pair{}), Snapshot: snap, Rare: snap.OnCheckpoint() || personal(c.Settings),
		Start: func(ctx context.Context, lease *fleet.Lease) error {
			return s.startEarly(ctx, lease, c, to, spareTimeout)
		},
	})
}

// personal reports whether settings have a part that apps commonly fill in for each user.
func personal(s Settings) bool {
	ownDir := s.Dir != "" && (s.Inheritance == nil || s.Inheritance.Own[keyDir])
	return s.Agent == "" && s.Instructions != "" || ownDir || len(s.Env)+len(s.Credentials) > 0 ||
		slices.ContainsFunc(s.Tools.MCP, func(m tools.Server) bool { return len(m.Headers)+len(m.Env) > 0 })
}

// canWarm reports whether c's CLI can start without an install, and without a model key or relay credentials from a message, and for which model.
func (s *Service) canWarm(ctx context.Context, c Chat) (model.Target, bool) {
	models, err := s.modelAccess(ctx, c, nil)
	return models.target, err == nil && s.cfg.Installer.Installed(c.CLI) && c.checkSecrets() == nil && c.Settings.Tools.CheckPair(relay.Pair{}) == nil
}

// Warm starts a parked chat's CLI in the background, because a message is likely to follow. It never parks
// another sandbox to make room, and it ignores errors, which the turn will meet again.
func (s *Service) Warm(c Chat) {
	if s.IsLive(c) || c.Running {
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
	to, ok := s.canWarm(ctx, c)
	if record, err := s.cfg.DB.Standalone(ctx, c.SandboxID); err != nil || record.Stopped() || !ok { // The app may have stopped it on purpose.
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
	return s.startEarly(ctx, lease, c, to, warmTimeout)
}

// startEarly starts c's CLI, and waits until it is ready or the lease is cancelled. Start-up continues after a
// cancellation, so that the turn which caused it can use the CLI.
func (s *Service) startEarly(ctx context.Context, lease *fleet.Lease, c Chat, to model.Target, timeout time.Duration) error {
	if err := context.Cause(lease.Context()); err != nil {
		return err
	}
	s.furnish(ctx, c, lease)
	r := s.startCLI(ctx, lease, c, to, Message{})
	defer time.AfterFunc(timeout, r.cancelStart).Stop()
	return r.wait(lease.Context())
}
