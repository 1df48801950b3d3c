package standalone

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/snapshot"
)

// ErrStopped is the error of work on a session that has ended. Work that arrives during a stop waits for it, and then gets this.
var ErrStopped = fault.Conflict.New("sandbox_stopped", "The sandbox has stopped.")

// A managed is a sandbox under a [fleet.Manage] lease, which excludes other changes by this service.
type managed struct {
	Sandbox
	lease *fleet.Lease
	stale bool // The caller has named an earlier session.
}

// manage calls f on a sandbox, and returns it as f leaves it. A session that is past its timeout is stopped first.
func (s *Service) manage(ctx context.Context, ref string, f func(*managed) error) (Sandbox, error) {
	r, session, err := s.find(ctx, ref) // The fleet must not see a client's text.
	if err != nil {
		return Sandbox{}, err
	}
	if err := s.enter(); err != nil {
		return Sandbox{}, err
	}
	defer s.work.Done()
	var m managed
	if m.lease, err = s.cfg.Fleet.Acquire(ctx, r.ID, fleet.Manage); err != nil {
		return Sandbox{}, err
	}
	defer m.lease.Release()
	if m.Sandbox, err = s.Get(ctx, r.ID); err != nil {
		return Sandbox{}, err
	}
	if m.node != s.cfg.Ownership.Fence() && (m.node != 0 || !m.hasFiles()) {
		if err := s.claim(ctx, &m); err != nil {
			return Sandbox{}, err
		}
		defer func() { _ = s.cfg.Fleet.Discard(context.WithoutCancel(ctx), r.ID) }() // It stays if it has been resumed. A row that is left is pruned later.
		if m.Sandbox, err = s.Get(ctx, r.ID); err != nil {
			return Sandbox{}, err
		}
	}
	if deadline := m.Session.Deadline(); !m.Stopped() && !deadline.IsZero() && !time.Now().Before(deadline) {
		err = s.stop(ctx, &m, TimedOut)
	}
	if m.stale = session != 0 && session != m.Session.Number; err == nil {
		err = f(&m)
	}
	return m.Sandbox, err
}

// claim makes this node the owner of a sandbox that has lost its files, and so its place in the fleet, by giving it an empty one.
// If another node has been first, it returns a [cluster.Redirect].
func (s *Service) claim(ctx context.Context, m *managed) error {
	empty, err := s.cfg.Snapshots.Get(ctx, snapshot.DefaultID)
	if err != nil {
		return err
	}
	return m.lease.Recreate(ctx, empty)
}

// manageRunning is manage for work that needs the running session.
func (s *Service) manageRunning(ctx context.Context, ref string, f func(*managed) error) (Sandbox, error) {
	return s.manage(ctx, ref, func(m *managed) error {
		if m.stale || m.Stopped() {
			return ErrStopped
		}
		return f(m)
	})
}

// Lease returns a lease on a running sandbox, live and with its network. The purpose is [fleet.Command], [fleet.Transfer] or [fleet.Preview].
func (s *Service) Lease(ctx context.Context, ref string, purpose fleet.Purpose) (lease *fleet.Lease, b Sandbox, err error) {
	b, err = s.manageRunning(ctx, ref, func(m *managed) error {
		lease, err = s.lease(ctx, m, purpose)
		return err
	})
	return lease, b, err
}

// Use calls use under a [Service.Lease]. If that fails, and the session has ended meanwhile, the error is [ErrStopped].
func (s *Service) Use(ctx context.Context, ref string, purpose fleet.Purpose, use func(*fleet.Lease) error) error {
	lease, b, err := s.Lease(ctx, ref, purpose)
	if err != nil {
		return err
	}
	err = use(lease)
	lease.Release()
	if err == nil || ctx.Err() != nil {
		return err
	}
	return cmp.Or(s.ended(ctx, b.Session.ID()), err)
}

// ended waits for a stop that is under way, and returns an error if the session has ended or its sandbox is gone.
func (s *Service) ended(ctx context.Context, ref string) error {
	_, err := s.manageRunning(ctx, ref, func(*managed) error { return nil })
	if fault.Code(err) == ErrStopped.Code || fault.NotFound.Is(err) {
		return err
	}
	return nil
}

func (s *Service) lease(ctx context.Context, m *managed, purpose fleet.Purpose) (*fleet.Lease, error) {
	if err := m.checkSecrets(); err != nil {
		return nil, err
	}
	if m.Session.Timeout > 0 { // The keep-alive lease is missing after a restart or a move from another node.
		if err := s.keepAlive(ctx, m.ID); err != nil {
			return nil, err
		}
	}
	var lease *fleet.Lease
	var err error
	if m.Chat != nil {
		lease, err = m.Chat.Lease(ctx, purpose)
	} else {
		lease, err = s.cfg.Fleet.Acquire(ctx, m.ID, purpose)
	}
	if err == nil {
		s.furnish(ctx, m.Sandbox, lease)
		s.handle(m.Sandbox).RetryAfter(lease, purpose)
	}
	return lease, err
}

// furnish gives a woken sandbox its session's access to the network, unless it has a chat's, and starts its services.
func (s *Service) furnish(ctx context.Context, b Sandbox, lease *fleet.Lease) {
	if b.Chat == nil {
		lease.SetAccess(b.Session.Network.access())
	}
	s.handle(b).Supervise(ctx)
}

// wake starts a sandbox if need be, and brings it in line with m.
func (s *Service) wake(ctx context.Context, m *managed) error {
	lease, err := s.lease(ctx, m, fleet.Transfer)
	if err == nil {
		lease.Release()
	}
	return err
}

// Env returns the variables for a process of a sandbox, with own on top.
func (s *Service) Env(b Sandbox, own map[string]string) map[string]string {
	env := make(map[string]string)
	maps.Copy(env, b.Env)
	maps.Copy(env, own)
	return s.cfg.Gateway.Env(b.Session.Network.access(), env)
}

// Update changes a sandbox's settings, without resuming it. A running session keeps its timeout and its resources, and takes up the rest.
// f is called twice: the session's network may differ from the sandbox's, and only what f sets changes in it.
func (s *Service) Update(ctx context.Context, ref string, f func(*Settings) error) (Sandbox, error) {
	return s.manage(ctx, ref, func(m *managed) error {
		inForce, retention := Settings{Network: m.Session.Network}, m.Retention
		err := cmp.Or(m.checkSecrets(), change(&m.Settings, f), s.check(&m.Settings), f(&inForce))
		switch {
		case err != nil:
		case reflect.DeepEqual(inForce.Network, m.Session.Network) || m.Stopped() && m.Chat == nil:
			err = s.apply(ctx, m)
		default:
			err = s.setNetwork(ctx, m, inForce.Network)
		}
		if err != nil || reflect.DeepEqual(m.Retention, retention) {
			return err
		}
		return s.prolong(ctx, m.Sandbox)
	})
}

// change has f alter settings, but for what cannot change.
func change(settings *Settings, f func(*Settings) error) error {
	runtime := settings.Runtime
	if err := f(settings); err != nil || settings.Runtime == runtime {
		return err
	}
	return fault.Invalid.New("unsupported_option", "runtime or image cannot be honoured: a sandbox's files, and a fork's, depend on the one that it was made with.")
}

// SetNetwork changes the network of the running session alone, at once, and closes its connections.
func (s *Service) SetNetwork(ctx context.Context, ref string, network Network) (Sandbox, error) {
	return s.manageRunning(ctx, ref, func(m *managed) error { return s.setNetwork(ctx, m, network) })
}

func (s *Service) setNetwork(ctx context.Context, m *managed, network Network) error {
	if m.Chat != nil {
		return hasChat(m.Chat, "Its network is the chat's to change.")
	}
	if err := cmp.Or(m.checkSecrets(), s.cfg.Gateway.CheckAccess(network.access())); err != nil {
		return err
	}
	m.Session.Network = network
	return s.apply(ctx, m)
}

// apply stores m, and brings a sandbox that is live, or has services, in line with it.
func (s *Service) apply(ctx context.Context, m *managed) error {
	if err := s.save(ctx, &m.Sandbox); err != nil || m.Stopped() || s.cfg.Fleet.Peek(m.ID) == nil && len(m.Services) == 0 {
		return err
	}
	return s.wake(context.WithoutCancel(ctx), m)
}

func hasChat(c *Chat, sequel string) error {
	return fault.Conflict.New("sandbox_has_chat", "The chat %q uses this sandbox. %s", c.ID, sequel)
}

// OnOwner calls use while this node owns a sandbox, or returns a [cluster.Redirect] to the node that should. For a
// sandbox that is unknown or has no files it just calls use.
func (s *Service) OnOwner(ctx context.Context, ref string, use func() error) error {
	r, _, err := s.find(ctx, ref)
	if err == nil {
		err = s.cfg.DB.CheckSandbox(ctx, r.ID)
	}
	if fault.NotFound.Is(err) {
		return use()
	}
	if err != nil {
		return err
	}
	release, _, err := s.cfg.Ownership.AcquireForRequest(ctx, r.ID)
	if err != nil {
		return err
	}
	defer release()
	return use()
}
