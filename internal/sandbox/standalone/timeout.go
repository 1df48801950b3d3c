package standalone

import (
	"context"
	"log/slog"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
)

// retryStop is the wait before a stop at a timeout is tried again.
const retryStop = 5 * time.Second

// arm schedules the stop of a sandbox's running session at its timeout, if it has one.
func (s *Service) arm(b Sandbox) {
	s.withState(b.ID, func(st *state) {
		if st.setTimeout(nil); !b.Stopped() && b.Session.Timeout > 0 {
			st.setTimeout(time.AfterFunc(time.Until(b.Session.Deadline()), func() { s.timeOut(b.Tenant, b.ID) }))
		}
	})
}

func (st *state) setTimeout(timer *time.Timer) {
	if st.timeout != nil {
		st.timeout.Stop()
	}
	st.timeout = timer
}

func (s *Service) timeOut(tenantID, id string) {
	_, err := s.manage(tenant.With(s.ctx, tenantID), id, func(m *managed) error {
		s.arm(m.Sandbox) // The timeout may have been extended.
		return nil
	})
	s.withState(id, func(st *state) {
		switch {
		case err == nil, s.ctx.Err() != nil, st.timeout == nil:
		case fault.NotFound.Is(err), cluster.IsRedirect(err) && st.keepAlive == nil: // Deleted, or another node's to stop.
			st.setTimeout(nil)
		default:
			slog.Error("cannot stop a sandbox at its timeout", "sandbox", id, "error", err)
			st.timeout.Reset(retryStop)
		}
	})
}

// Extend lengthens the running session's timeout, if it has one.
func (s *Service) Extend(ctx context.Context, ref string, by time.Duration) (Sandbox, error) {
	return s.manageRunning(ctx, ref, func(m *managed) error {
		if m.Session.Timeout == 0 {
			return nil
		}
		if m.Session.Timeout += by; m.Session.Timeout > maxTimeout {
			return errTooLong
		}
		err := s.save(ctx, &m.Sandbox)
		if err == nil {
			s.arm(m.Sandbox)
		}
		return err
	})
}

// Recover re-arms a sandbox's timeout, and starts its services, after a restart or a takeover.
func (s *Service) Recover(ctx context.Context, id string) error {
	record, err := s.cfg.DB.RunningStandalone(ctx, id)
	if err == nil {
		b := s.vault.load(record)
		if s.arm(b); len(b.Services) > 0 {
			s.handle(b).WakeSoon()
		}
	}
	if fault.NotFound.Is(err) {
		return nil
	}
	return err
}
