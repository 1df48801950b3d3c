package chat

import (
	"context"
	"log/slog"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/service"
)

// startServices starts c's services in a sandbox that has been given c's access, unless they run there already.
func (s *Service) startServices(ctx context.Context, c Chat) {
	if len(c.Settings.Services) == 0 || s.Handle(c).Supervisor() != nil {
		return
	}
	s.updating.Lock() // so that no update comes between this reading of the services and their start
	defer s.updating.Unlock()
	if now, err := s.Reload(context.WithoutCancel(ctx), c); err == nil {
		s.Handle(now).Supervise(ctx)
	}
}

// wakeServices starts a chat's sandbox in the background, if it has services.
func (s *Service) wakeServices(c Chat) {
	if len(c.Settings.Services) > 0 {
		s.Handle(c).WakeSoon()
	}
}

func (h holder) StoreService(ctx context.Context, spec service.Spec) error {
	_, err := h.s.Update(ctx, h.c, h.s.Patching(Patch{Services: []service.Spec{spec}}))
	return err
}

func (h holder) ForgetService(ctx context.Context, name string) error {
	_, err := h.s.Update(ctx, h.c, func(c *Chat) {
		c.Settings.noteRemoval(keyService + name)
		c.Settings.Services = service.Without(c.Settings.Services, name)
	})
	return err
}

// Report adds an event that belongs to no turn to the chat's log: among those of the turn that is running, or else after the last.
func (h holder) Report(ctx context.Context, data event.Data) {
	if ctx.Err() != nil {
		return
	}
	if err := h.s.log.Append(tenant.With(context.WithoutCancel(ctx), h.c.Tenant), h.c.Key, data); err != nil {
		slog.Debug("cannot store a service's event", "chat", h.c.Key, "error", err)
	}
}
