package standalone

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/storage/db"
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
	Network    egress.Policy
	Timeout    time.Duration
}

var errTooLong = fault.BadRequest("timeout: a sandbox lasts at most %s.", maxTimeout)

// Create makes a sandbox, live and with its source in the workspace.
func (s *Service) Create(ctx context.Context, p Params) (record db.Standalone, err error) {
	if err := s.enter(); err != nil {
		return record, err
	}
	defer s.work.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(s.cfg.Fleet.Refusal()) })()
	if p.Timeout > maxTimeout {
		return record, errTooLong
	}
	if err := s.cfg.Ownership.Place(ctx); err != nil {
		return record, err
	}
	snap, err := s.cfg.Snapshots.FindCurrent(ctx, cmp.Or(p.SnapshotID, s.cfg.DefaultSnapshot))
	if err = cmp.Or(err, s.cfg.Gateway.CheckPolicy(p.Network)); err != nil {
		return record, err
	}
	record = db.Standalone{Tenant: tenant.Of(ctx), SnapshotID: snap.ID, Network: p.Network, Timeout: cmp.Or(p.Timeout, defaultTimeout)}
	if record.ID, err = s.cfg.Fleet.CreateWarm(ctx, fleet.Kind{Key: snap.ID, Snapshot: snap, Rare: true}); err != nil {
		return record, err
	}
	if err := s.fill(ctx, &record, p); err != nil {
		return record, errors.Join(err, s.discard(ctx, record.ID))
	}
	s.arm(record)
	return record, nil
}

// fill starts a new sandbox, fetches its source, and stores its record.
func (s *Service) fill(ctx context.Context, record *db.Standalone, p Params) error {
	lease, err := s.cfg.Fleet.Acquire(ctx, record.ID, fleet.Command)
	if err != nil {
		return err
	}
	defer lease.Release()
	if err = s.prepare(ctx, lease, p); err == nil && p.Source.URL != "" {
		err = lease.Persist(ctx)
	}
	if err == nil {
		err = s.keepAlive(ctx, record.ID)
	}
	if record.CreatedAt = db.Now(); err != nil {
		return err
	}
	return s.cfg.DB.SaveStandalone(ctx, *record)
}

// Get returns a sandbox, with the policy that is in force there.
func (s *Service) Get(ctx context.Context, id string) (db.Standalone, error) {
	record, c, err := s.read(ctx, id)
	if c != nil {
		record.Network = c.Network
	}
	return record, err
}

// read returns a sandbox's record, and the chat that uses it, if any. Later activity in that chat undoes a stop.
func (s *Service) read(ctx context.Context, id string) (db.Standalone, *Chat, error) {
	record, err := s.cfg.DB.Standalone(ctx, id)
	if err != nil {
		return record, nil, err
	}
	c, err := s.cfg.ChatOf(ctx, id)
	if c != nil && record.Stopped() && c.UpdatedAt.After(record.StoppedAt) {
		record.StoppedAt, record.Timeout = time.Time{}, 0
	}
	return record, c, err
}

// List returns the newest sandboxes that were made between two times, those of chats included.
func (s *Service) List(ctx context.Context, since, until time.Time, limit int) ([]db.Standalone, error) {
	return s.cfg.DB.Standalones(ctx, since, until, limit)
}

// A managed is a sandbox under a [fleet.Manage] lease, which excludes other changes by this service.
type managed struct {
	db.Standalone
	chat  *Chat // the chat that uses the sandbox, if any
	lease *fleet.Lease
}

// manage calls f on a sandbox that has not stopped, and returns its record as f leaves it. One that is past its timeout is stopped instead.
func (s *Service) manage(ctx context.Context, id string, f func(*managed) error) (_ db.Standalone, err error) {
	if _, err := s.cfg.DB.Standalone(ctx, id); err != nil { // Validate the client's id before the fleet sees it.
		return db.Standalone{}, err
	}
	if err := s.enter(); err != nil {
		return db.Standalone{}, err
	}
	defer s.work.Done()
	var m managed
	if m.lease, err = s.cfg.Fleet.Acquire(ctx, id, fleet.Manage); err != nil {
		return db.Standalone{}, err
	}
	defer m.lease.Release()
	switch m.Standalone, m.chat, err = s.read(ctx, id); {
	case err != nil:
	case m.Stopped():
		err = ErrStopped
	case m.Timeout > 0 && time.Since(m.CreatedAt) >= m.Timeout:
		err = cmp.Or(s.stop(ctx, &m), error(ErrStopped))
	default:
		err = f(&m)
	}
	return m.Standalone, err
}

// Lease returns a lease on a sandbox, for a command or a transfer of files.
func (s *Service) Lease(ctx context.Context, id string) (lease *fleet.Lease, err error) {
	_, err = s.manage(ctx, id, func(m *managed) error {
		lease, err = s.lease(ctx, m)
		return err
	})
	return lease, err
}

func (s *Service) lease(ctx context.Context, m *managed) (*fleet.Lease, error) {
	if m.Timeout > 0 { // The keep-alive lease is missing after a restart or a move from another node.
		if err := s.keepAlive(ctx, m.ID); err != nil {
			return nil, err
		}
	}
	if m.chat != nil {
		return m.chat.Lease(ctx)
	}
	lease, err := s.cfg.Fleet.Acquire(ctx, m.ID, fleet.Command)
	if err == nil {
		lease.SetAccess(egress.Access{Policy: m.Network})
	}
	return lease, err
}

// SetNetwork changes a sandbox's policy at once, and closes its connections.
func (s *Service) SetNetwork(ctx context.Context, id string, policy egress.Policy) (db.Standalone, error) {
	return s.manage(ctx, id, func(m *managed) error {
		if m.chat != nil {
			return fault.Conflict.New("sandbox_has_chat", "networkPolicy: this sandbox follows the network of the chat %q. Change that.", m.chat.ID)
		}
		m.Network = policy
		if err := s.cfg.Gateway.CheckPolicy(policy); err != nil {
			return err
		}
		if err := s.cfg.DB.SaveStandalone(ctx, m.Standalone); err != nil {
			return err
		}
		lease, err := s.lease(context.WithoutCancel(ctx), m)
		if err == nil {
			lease.Release()
		}
		return err
	})
}

// Stop ends a sandbox's processes, including a chat's turn. Its files are deleted, unless a chat uses them. It is idempotent.
func (s *Service) Stop(ctx context.Context, id string) (db.Standalone, error) {
	record, err := s.manage(ctx, id, func(m *managed) error {
		if m.chat != nil {
			if err := s.park(ctx, id); err != nil {
				return err
			}
		}
		return s.stop(ctx, m)
	})
	if errors.Is(err, ErrStopped) {
		err = nil
	}
	return record, err
}

// park ends all that runs in a sandbox, and keeps its files.
func (s *Service) park(ctx context.Context, id string) error {
	s.killCommands(id)
	return s.cfg.Fleet.Park(ctx, id)
}

// stop records the stop, kills the commands and discards the sandbox. A chat's sandbox and turn survive, since a timeout must not end them.
func (s *Service) stop(ctx context.Context, m *managed) error {
	m.StoppedAt = db.Now()
	if err := s.cfg.DB.SaveStandalone(ctx, m.Standalone); err != nil {
		return err
	}
	return s.discard(ctx, m.ID)
}

func (s *Service) discard(ctx context.Context, id string) error {
	s.killCommands(id)
	defer s.withState(id, func(st *state) {
		st.setTimeout(nil)
		st.releaseKeepAlive()
	})
	return s.cfg.Fleet.Discard(context.WithoutCancel(ctx), id)
}

// OnOwner calls use while this node owns a sandbox, or returns a [cluster.Redirect] to the node that should. For an
// unknown id it just calls use, which reports the error.
func (s *Service) OnOwner(ctx context.Context, id string, use func() error) error {
	err := s.cfg.DB.CheckSandbox(ctx, id)
	if fault.NotFound.Is(err) {
		return use()
	}
	if err != nil {
		return err
	}
	release, _, err := s.cfg.Ownership.AcquireForRequest(ctx, id)
	if err != nil {
		return err
	}
	defer release()
	return use()
}
