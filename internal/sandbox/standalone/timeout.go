package standalone

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/storage/db"
)

// arm schedules a sandbox's stop at its timeout, if it has one.
func (s *Service) arm(record db.Standalone) {
	s.withState(record.ID, func(st *state) {
		if st.setTimeout(nil); record.Timeout > 0 {
			st.setTimeout(time.AfterFunc(time.Until(record.CreatedAt.Add(record.Timeout)), func() { s.timeOut(record) }))
		}
	})
}

func (st *state) setTimeout(timer *time.Timer) {
	if st.timeout != nil {
		st.timeout.Stop()
	}
	st.timeout = timer
}

func (s *Service) timeOut(record db.Standalone) {
	_, err := s.manage(tenant.With(s.ctx, record.Tenant), record.ID, func(m *managed) error {
		s.arm(m.Standalone) // The timeout has been extended.
		return nil
	})
	s.withState(record.ID, func(st *state) {
		switch {
		case err == nil, s.ctx.Err() != nil, st.timeout == nil:
		case errors.Is(err, ErrStopped), fault.NotFound.Is(err), cluster.IsRedirect(err) && st.keepAlive == nil: // Already stopped, or another node's to stop.
			st.setTimeout(nil)
		default:
			slog.Error("cannot stop a sandbox at its timeout", "sandbox", record.ID, "error", err)
			st.timeout.Reset(retryStop)
		}
	})
}

// Extend lengthens a sandbox's timeout, if it has one.
func (s *Service) Extend(ctx context.Context, id string, by time.Duration) (db.Standalone, error) {
	return s.manage(ctx, id, func(m *managed) error {
		if m.Timeout == 0 {
			return nil
		}
		if m.Timeout += by; m.Timeout > maxTimeout {
			return errTooLong
		}
		err := s.cfg.DB.SaveStandalone(ctx, m.Standalone)
		if err == nil {
			s.arm(m.Standalone)
		}
		return err
	})
}

// Recover re-arms a sandbox's timeout after a restart or a takeover.
func (s *Service) Recover(ctx context.Context, id string) error {
	record, err := s.cfg.DB.RunningStandalone(ctx, id)
	if err == nil {
		s.arm(record)
	}
	if fault.NotFound.Is(err) {
		return nil
	}
	return err
}
