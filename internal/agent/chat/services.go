package chat

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/service"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/fleet"
)

func (c Chat) supervisorKey() string { return "services of " + c.Key }

// supervisor returns the one that runs c's services on this node, or nil.
func (s *Service) supervisor(c Chat) *service.Supervisor {
	running, _ := s.cfg.Fleet.Peek(c.SandboxID).Companion(c.supervisorKey()).(*service.Supervisor)
	return running
}

// startServices starts c's services in an instance that has been given c's access, unless they run there already.
func (s *Service) startServices(ctx context.Context, c Chat, instance *fleet.Instance) {
	if len(c.Settings.Services) == 0 || instance.Companion(c.supervisorKey()) != nil {
		return
	}
	s.updating.Lock() // so that no update comes between this reading of the services and their start
	defer s.updating.Unlock()
	if now, err := s.Reload(context.WithoutCancel(ctx), c); err == nil {
		s.superviseLocked(ctx, now, instance)
	}
}

// superviseLocked makes the services in an instance, which may be nil, those of c. The caller holds s.updating.
func (s *Service) superviseLocked(ctx context.Context, c Chat, instance *fleet.Instance) {
	if instance == nil || len(c.Settings.Services) == 0 && instance.Companion(c.supervisorKey()) == nil {
		return
	}
	base := func(ctx context.Context) (service.Base, error) {
		now, err := s.Reload(ctx, c)
		if err != nil {
			return service.Base{}, err
		}
		env, err := s.Env(now)
		return service.Base{Env: env, Dir: now.EnsureDir(ctx, instance.Sandbox)}, err
	}
	instance.MarkUsed()
	running, ok := instance.EnsureCompanion(c.supervisorKey(), func() fleet.Resident {
		return service.NewSupervisor(ctx, instance.Sandbox, base, func(ctx context.Context, data event.Data) { s.record(ctx, c, data) })
	}).(*service.Supervisor)
	if ok {
		running.Set(c.Settings.Services)
	}
}

// wakeServices starts a chat's sandbox in the background, if it has services.
func (s *Service) wakeServices(c Chat) {
	if len(c.Settings.Services) > 0 {
		s.wakeSoon(c)
	}
}

// wakeSoon ignores errors, which the next request will meet again.
func (s *Service) wakeSoon(c Chat) {
	s.spawn(func(ctx context.Context) {
		if lease, err := s.Lease(tenant.With(ctx, c.Tenant), c, fleet.Preview); err == nil {
			lease.Release()
		}
	})
}

// record adds an event that belongs to no turn to a chat's log: among those of the turn that is running, or else after the last.
func (s *Service) record(ctx context.Context, c Chat, data event.Data) {
	if ctx.Err() != nil {
		return
	}
	if err := s.log.Append(tenant.With(context.WithoutCancel(ctx), c.Tenant), c.Key, data); err != nil {
		slog.Debug("cannot store a service's event", "chat", c.Key, "error", err)
	}
}

// Services returns c's, with their states. It wakes no sandbox.
func (s *Service) Services(ctx context.Context, c Chat) (list []service.Status, _ error) {
	running := s.supervisor(c)
	for _, spec := range c.Settings.Services {
		status, _ := running.Status(spec)
		list = append(list, status)
	}
	return list, s.cfg.Ownership.Find(ctx, c.SandboxID)
}

func (c Chat) service(name string) (service.Spec, error) {
	i := slices.IndexFunc(c.Settings.Services, func(spec service.Spec) bool { return spec.Name == name })
	if i < 0 {
		return service.Spec{}, service.NotFound(name)
	}
	return c.Settings.Services[i], nil
}

// AddService stores a service, in place of any with its name, and starts it. One that has failed is tried again.
func (s *Service) AddService(ctx context.Context, c Chat, spec service.Spec) (service.Status, error) {
	add := s.Patching(Patch{Services: []service.Spec{spec}})
	if _, err := s.Changed(c, add); err != nil {
		return service.Status{}, err
	}
	lease, err := s.Lease(ctx, c, fleet.Command)
	if err != nil {
		return service.Status{}, err
	}
	defer lease.Release()
	if c, err = s.Update(ctx, c, add); err != nil {
		return service.Status{}, err
	}
	running := s.supervisor(c)
	if status, _ := running.Status(spec); status.State == service.Failed {
		running.Restart(spec.Name)
	}
	status, _ := running.Status(spec)
	return status, nil
}

// RestartService starts a service afresh.
func (s *Service) RestartService(ctx context.Context, c Chat, name string) (service.Status, error) {
	spec, err := c.service(name)
	if err != nil {
		return service.Status{}, err
	}
	before := s.supervisor(c)
	lease, err := s.Lease(ctx, c, fleet.Command)
	if err != nil {
		return service.Status{}, err
	}
	defer lease.Release()
	running := s.supervisor(c)
	if running != nil && running == before { // Otherwise the lease has just started it.
		running.Restart(name)
	}
	status, _ := running.Status(spec)
	return status, nil
}

// RemoveService ends a service, and forgets it.
func (s *Service) RemoveService(ctx context.Context, c Chat, name string) error {
	if _, err := c.service(name); err != nil {
		return err
	}
	_, err := s.Update(ctx, c, func(c *Chat) {
		c.Settings.noteRemoval(keyService + name)
		c.Settings.Services = slices.DeleteFunc(c.Settings.Services, func(spec service.Spec) bool { return spec.Name == name })
	})
	return err
}

// logRecheck is how often the follower of a log looks whether the service has moved or gone.
const logRecheck = 500 * time.Millisecond

// ServiceLog yields the end of a service's output, first with "" if there is none. With follow it goes on, across restarts and parking,
// until the service is removed or another node runs it. It wakes no sandbox.
func (s *Service) ServiceLog(ctx context.Context, c Chat, name string, follow bool, yield func(text string) error) error {
	var last *service.Log
	var offset int64
	for first := true; ; first = false {
		var text string
		var grown <-chan struct{}
		log := s.supervisor(c).Log(name)
		if log != last {
			last, offset = log, 0
		}
		if log != nil {
			text, offset, grown = log.Read(offset)
		}
		if log == nil || first {
			now, err := s.Reload(ctx, c)
			if err == nil {
				_, err = now.service(name)
			}
			if err = cmp.Or(err, s.cfg.Ownership.Find(ctx, c.SandboxID)); err != nil {
				return err
			}
		}
		if text != "" || first {
			if err := yield(text); err != nil || !follow {
				return err
			}
		}
		select {
		case <-grown:
		case <-time.After(logRecheck):
		case <-s.background.Done():
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
