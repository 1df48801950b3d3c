package chat

import (
	"context"

	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
)

// IsLive reports whether a chat's sandbox has processes. One that another node owns counts as live, unless a paused turn keeps it there.
func (s *Service) IsLive(c Chat) bool {
	return s.cfg.Fleet.Peek(c.SandboxID) != nil || c.Node != 0 && c.Node != s.cfg.Ownership.Fence() && !c.Paused
}

// furnish gives a woken sandbox the chat's access to the network, and starts its services.
func (s *Service) furnish(ctx context.Context, c Chat, lease *fleet.Lease) {
	lease.SetAccess(s.access(c))
	s.startServices(ctx, c)
}

// access returns what c's sandbox may reach. Its credentials are read again at each use, so that one which is renewed or
// withdrawn takes effect at once, also in a running turn. A spare has none.
func (s *Service) access(c Chat) egress.Access {
	access := c.Settings.access()
	if len(access.Credentials) > 0 {
		access.Renewed = func(ctx context.Context) []egress.Credential {
			now, err := s.Reload(tenant.With(ctx, c.Tenant), c)
			if err != nil {
				return nil
			}
			return now.Settings.Credentials
		}
	}
	return access
}

// asUser returns a context whose leases count towards the share of the chat's user.
func (c Chat) asUser(ctx context.Context) context.Context {
	return fleet.WithUser(ctx, c.Settings.User)
}

// acquire returns a lease for a turn or a rewind. It fails once the server is draining.
func (s *Service) acquire(ctx context.Context, c Chat, purpose fleet.Purpose) (*fleet.Lease, error) {
	// On a draining cluster node, wait for the lease before redirecting: the sandbox cannot move while a turn runs.
	if err := s.cfg.Fleet.Refusal(); s.Draining() && !cluster.IsRedirect(err) {
		return nil, err
	}
	lease, err := s.cfg.Fleet.Acquire(c.asUser(ctx), c.SandboxID, purpose)
	if err != nil {
		return nil, err
	}
	if err = s.checkOpen(ctx, lease); err == nil {
		err = s.checkPaused(ctx, c)
	}
	if err != nil {
		lease.Release()
		return nil, err
	}
	return lease, nil
}

func (s *Service) checkOpen(ctx context.Context, lease *fleet.Lease) error {
	if !s.Draining() {
		return nil
	}
	_ = lease.Park(ctx) // Otherwise an open terminal would block the handover.
	return s.cfg.Fleet.Refusal()
}

// Env returns the variables for a process of a chat.
func (s *Service) Env(c Chat) (map[string]string, error) {
	return s.cfg.Gateway.Env(c.Settings.access(), c.Settings.Env), c.checkSecrets()
}
