package chat

import (
	"context"
	"errors"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/sandbox"
)

// IsLive reports whether a chat's sandbox has processes. One that another node owns counts as live.
func (s *Service) IsLive(c Chat) bool {
	return s.cfg.Fleet.IsLive(c.SandboxID) || c.Node != 0 && c.Node != s.cfg.Node.Fence()
}

// Sandbox returns a chat's sandbox, live until release is called. The caller may
// change what the CLI reads when it starts, so one that was started early is ended.
func (s *Service) Sandbox(ctx context.Context, c Chat) (box *sandbox.Sandbox, release func(), err error) {
	s.stopWarm(c.SandboxID)
	live, release, err := s.acquire(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	live.Touched.Store(true)
	s.stopWarm(c.SandboxID) // One may have begun meanwhile. None begins in a live sandbox.
	if r := live.Resident(); r != nil && r.ChatKey == "" {
		if mine, _, _ := s.tryClaim(ctx, c); mine != nil {
			if live.Resident() == r {
				live.SetResident(nil)
			}
			mine.release()
		}
	}
	return live.Sandbox, release, nil
}

// Breaches returns a function that says which limit, if any, has stopped a sandbox that the caller has.
func (s *Service) Breaches(c Chat) func() error { return s.cfg.Fleet.Breaches(c.SandboxID) }

// SandboxForTransfer is Sandbox for a caller that only reads files, or adds uploads with [Service.Write].
func (s *Service) SandboxForTransfer(ctx context.Context, c Chat) (box *sandbox.Sandbox, release func(), err error) {
	live, release, err := s.acquire(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	return live.Sandbox, release, nil
}

// SandboxIfLive is SandboxForTransfer, but wakes no sandbox that is parked.
func (s *Service) SandboxIfLive(ctx context.Context, c Chat) (box *sandbox.Sandbox, release func(), err error) {
	if !s.IsLive(c) {
		return nil, nil, fault.Unavailable.New("port_closed", "This chat's sandbox is parked, which has ended its programs. Start the server again.")
	}
	return s.SandboxForTransfer(ctx, c)
}

// Ports returns those that a chat's programs listen on. Asking is no use of the sandbox, which may still be parked.
func (s *Service) Ports(ctx context.Context, c Chat) ([]uint16, error) {
	live := s.cfg.Fleet.Peek(c.SandboxID)
	if live == nil {
		return nil, nil
	}
	ports, err := live.Ports(ctx)
	if errors.Is(err, sandbox.ErrLost) {
		return nil, nil
	}
	return ports, err
}

func (s *Service) acquire(ctx context.Context, c Chat) (*fleet.Live, func(), error) {
	if s.cfg.ExpireAfter > 0 {
		if err := s.cfg.DB.Touch(ctx, c.Key); err != nil {
			return nil, nil, err
		}
	}
	live, release, err := s.cfg.Fleet.Acquire(ctx, c.SandboxID)
	if err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claims[c.SandboxID] == nil { // A running turn keeps the policy that it began with.
		live.Link.SetAccess(c.Settings.access())
	}
	return live, release, nil
}

// Env returns the variables for a process of a chat.
func (s *Service) Env(c Chat) (map[string]string, error) {
	return s.cfg.Gateway.Env(c.Settings.Network, c.Settings.Env), c.checkSecrets()
}
