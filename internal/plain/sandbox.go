package plain

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

// The limits on a sandbox's life.
const (
	defaultTimeout = 5 * time.Minute
	maxTimeout     = 24 * time.Hour
	retryStop      = 5 * time.Second
)

// ErrStopped is the error of work on a sandbox that has stopped.
var ErrStopped = fault.Conflict.New("sandbox_stopped", "The sandbox has stopped.")

// Params describe a new sandbox. Every field is optional.
type Params struct {
	SnapshotID string
	Source     Source
	Runtime    string // such as "node22", which the snapshot must have
	Network    gateway.Policy
	Timeout    time.Duration
}

var errTooLong = fault.BadRequest("timeout: a sandbox lasts at most %s.", maxTimeout)

// Create makes a sandbox, live and with its source in the workspace.
func (s *Service) Create(ctx context.Context, p Params) (record store.Plain, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(s.cfg.Node.Stopping(fleet.ErrClosed)) })()
	if p.Timeout > maxTimeout {
		return record, errTooLong
	}
	if err := s.cfg.Node.Place(ctx); err != nil {
		return record, err
	}
	snap, err := s.cfg.Snapshots.FindCurrent(ctx, cmp.Or(p.SnapshotID, s.cfg.DefaultSnapshot))
	if err = cmp.Or(err, s.cfg.Gateway.CheckPolicy(p.Network)); err != nil {
		return record, err
	}
	record = store.Plain{Tenant: tenant.Of(ctx), SnapshotID: snap.ID, Network: p.Network, Timeout: cmp.Or(p.Timeout, defaultTimeout)}
	if record.ID, err = s.cfg.Chats.NewPlainSandbox(ctx, snap); err != nil {
		return record, err
	}
	st, unlock, err := s.lock(record.ID)
	if err != nil {
		return record, err
	}
	defer unlock()
	live, release, err := s.cfg.Fleet.Acquire(ctx, record.ID)
	if err == nil {
		st.release, err = release, s.prepare(ctx, live, p)
	}
	if err == nil && p.Source.URL != "" {
		err = s.cfg.Fleet.Persist(ctx, record.ID)
	}
	if record.CreatedAt = store.Now(); err == nil {
		err = s.cfg.DB.SavePlain(ctx, record)
	}
	if err != nil {
		return record, errors.Join(err, s.discard(ctx, st, record.ID))
	}
	s.arm(st, record)
	return record, nil
}

// Get returns a sandbox, with the policy that is in force there.
func (s *Service) Get(ctx context.Context, id string) (store.Plain, error) {
	record, c, err := s.read(ctx, id)
	if c != nil {
		record.Network = c.Settings.Network
	}
	return record, err
}

// read returns a sandbox's own record, and the chat that has it, if any. A stop holds only until that chat goes on.
func (s *Service) read(ctx context.Context, id string) (store.Plain, *chat.Chat, error) {
	record, err := s.cfg.DB.Plain(ctx, id)
	if err != nil {
		return record, nil, err
	}
	c, err := s.cfg.Chats.OfSandbox(ctx, id)
	if c != nil && record.Stopped() && c.UpdatedAt.After(record.StoppedAt) {
		record.StoppedAt, record.Timeout = time.Time{}, 0
	}
	return record, c, err
}

// List returns the newest sandboxes that were made between two times, those of chats included.
func (s *Service) List(ctx context.Context, since, until time.Time, limit int) ([]store.Plain, error) {
	return s.cfg.DB.Plains(ctx, since, until, limit)
}

// change calls f on a sandbox that has not stopped, with nothing else changing it.
func (s *Service) change(ctx context.Context, id string, f func(*state, *store.Plain) error) (store.Plain, error) {
	if s.cfg.Node != nil { // A node holds nothing for an id that may be any text.
		if _, err := s.cfg.DB.Plain(ctx, id); err != nil {
			return store.Plain{}, err
		}
	}
	release, err := s.cfg.Node.Hold(ctx, id)
	if err != nil {
		return store.Plain{}, err
	}
	defer release()
	st, unlock, err := s.lock(id)
	if err != nil {
		return store.Plain{}, err
	}
	defer unlock()
	record, c, err := s.read(ctx, id)
	if st.chat = c; err == nil && record.Stopped() {
		err = ErrStopped
	}
	if err == nil {
		err = f(st, &record)
	}
	return record, err
}

// Use returns a sandbox, live until release is called.
func (s *Service) Use(ctx context.Context, id string) (box *sandbox.Sandbox, release func(), err error) {
	_, err = s.change(ctx, id, func(st *state, record *store.Plain) error {
		box, release, err = s.acquire(ctx, st, *record)
		return err
	})
	return box, release, err
}

func (s *Service) acquire(ctx context.Context, st *state, record store.Plain) (_ *sandbox.Sandbox, release func(), err error) {
	if st.release == nil && record.Timeout > 0 && !s.cfg.Node.Draining() { // The server has restarted, or another node had it.
		if _, st.release, err = s.cfg.Fleet.Acquire(ctx, record.ID); err != nil {
			return nil, nil, err
		}
		s.arm(st, record)
	}
	if st.chat != nil {
		return s.cfg.Chats.Sandbox(ctx, *st.chat)
	}
	var live *fleet.Live
	if live, release, err = s.cfg.Fleet.Acquire(ctx, record.ID); err != nil {
		return nil, nil, err
	}
	live.Touched.Store(true)
	live.Link.SetAccess(gateway.Access{Policy: record.Network})
	return live.Sandbox, release, nil
}

// SetNetwork changes a sandbox's policy at once, and closes its connections.
func (s *Service) SetNetwork(ctx context.Context, id string, policy gateway.Policy) (store.Plain, error) {
	return s.change(ctx, id, func(st *state, record *store.Plain) error {
		if st.chat != nil {
			return fault.Conflict.New("sandbox_has_chat", "networkPolicy: this sandbox follows the network of the chat %q. Change that.", st.chat.ID)
		}
		record.Network = policy
		if err := s.cfg.Gateway.CheckPolicy(policy); err != nil {
			return err
		}
		if err := s.cfg.DB.SavePlain(ctx, *record); err != nil {
			return err
		}
		_, release, err := s.acquire(context.WithoutCancel(ctx), st, *record)
		if err == nil {
			release()
		}
		return err
	})
}

// Stop ends a sandbox's processes, a chat's turn included. Its files go, unless a chat has them. A repeat is harmless.
func (s *Service) Stop(ctx context.Context, id string) (store.Plain, error) {
	record, err := s.change(ctx, id, func(st *state, record *store.Plain) error {
		if st.chat != nil {
			if err := s.halt(ctx, st, id); err != nil {
				return err
			}
		}
		return s.stop(ctx, st, record)
	})
	if errors.Is(err, ErrStopped) {
		err = nil
	}
	return record, err
}

// halt ends all that runs in a sandbox, and keeps its files.
func (s *Service) halt(ctx context.Context, st *state, id string) error {
	st.kill()
	if err := s.cfg.Chats.CancelIn(ctx, id); err != nil {
		return err
	}
	return s.cfg.Fleet.Park(id)
}

// stop leaves a chat's work alone, which no timeout of the sandbox's may end.
func (s *Service) stop(ctx context.Context, st *state, record *store.Plain) error {
	record.StoppedAt = store.Now()
	if err := s.cfg.DB.SavePlain(ctx, *record); err != nil {
		return err
	}
	return s.discard(ctx, st, record.ID)
}

func (s *Service) discard(ctx context.Context, st *state, id string) error {
	st.kill()
	if st.timeout != nil {
		st.timeout.Stop()
	}
	defer st.letGo()
	st.timeout = nil
	return s.cfg.Fleet.Discard(context.WithoutCancel(ctx), id)
}
