package plain

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

// arm has a sandbox stopped at its timeout.
func (s *Service) arm(st *state, record store.Plain) {
	if st.timeout != nil {
		st.timeout.Stop()
	}
	st.timeout = time.AfterFunc(time.Until(record.CreatedAt.Add(record.Timeout)), func() { s.timeOut(record) })
}

func (s *Service) timeOut(record store.Plain) {
	ctx := tenant.With(s.ctx, record.Tenant)
	_, err := s.change(ctx, record.ID, func(st *state, now *store.Plain) error {
		if now.Timeout != record.Timeout { // It was extended just now.
			return nil
		}
		return s.stop(ctx, st, now)
	})
	st, unlock, closed := s.lock(record.ID)
	if closed != nil {
		return
	}
	defer unlock()
	switch {
	case err == nil:
	case errors.Is(err, ErrStopped), cluster.IsRedirect(err) && st.release == nil: // by another node, or for it to stop
		st.timeout = nil
	case st.timeout != nil:
		slog.Error("cannot stop a sandbox at its timeout", "sandbox", record.ID, "error", err)
		st.timeout.Reset(retryStop)
	}
}

// Extend moves a sandbox's timeout on, if it has one.
func (s *Service) Extend(ctx context.Context, id string, by time.Duration) (store.Plain, error) {
	return s.change(ctx, id, func(st *state, record *store.Plain) error {
		if record.Timeout == 0 {
			return nil
		}
		if record.Timeout += by; record.Timeout > maxTimeout {
			return errTooLong
		}
		err := s.cfg.DB.SavePlain(ctx, *record)
		if err == nil {
			s.arm(st, *record)
		}
		return err
	})
}

// Adopt stops a sandbox that has passed its timeout while no node had it.
func (s *Service) Adopt(ctx context.Context, id string) error {
	overdue, err := s.cfg.DB.StopOverduePlain(ctx, id)
	if overdue {
		_, err = s.cfg.DB.DeleteSandbox(ctx, id)
		s.cfg.Snapshots.Tidy()
	}
	return err
}
