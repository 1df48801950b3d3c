// Package standalone manages sandboxes that an app drives directly, with no chat. Each boot of one is a session, which stays live until it is
// stopped or times out. A persistent sandbox then keeps its files, and can be resumed. A chat's sandbox can be driven in the same way, but still belongs to the chat.
//
// A ref names a sandbox of the tenant's: by its name, its id, or a session's id. Work on a session other than the running one fails with [ErrStopped].
package standalone

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/limit"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/snapshot"
)

// How long things are kept. docs/sandboxes.md states them.
const (
	keepCommands = time.Hour          // after a sandbox's last use, unless it has a timeout
	keepRecords  = 7 * 24 * time.Hour // of a sandbox that cannot be resumed
)

// Config is what a service needs.
type Config struct {
	DB              *db.DB
	Fleet           *fleet.Fleet
	Limits          *limit.Manager
	Snapshots       *snapshot.Store
	Gateway         *gateway.Gateway
	Ownership       cluster.Ownership
	Secret          string // seals the settings
	DefaultSnapshot string
	LogDir          string // for commands' output; emptied at each start
	// Runtimes returns the names of those that the operator has mapped, and RuntimeSnapshot the id of the snapshot of one, once that is built.
	Runtimes        func(context.Context) ([]string, error)
	RuntimeSnapshot func(ctx context.Context, name string) (string, error)
	// ChatOf returns the newest chat that uses a sandbox, or nil.
	ChatOf func(ctx context.Context, sandboxID string) (*Chat, error)
}

// A Chat is what this service needs to know about a chat that uses a sandbox.
type Chat struct {
	ID        string
	UpdatedAt time.Time
	Network   Network
	// Lease returns a lease with the chat's access.
	Lease func(context.Context, fleet.Purpose) (*fleet.Lease, error)
}

// A Service is safe for concurrent use.
type Service struct {
	cfg     Config
	vault   vault
	ctx     context.Context // ends when the service closes
	cancel  context.CancelFunc
	work    sync.WaitGroup
	running atomic.Int64 // commands

	mu     sync.Mutex
	states map[string]*state
}

// A state is what this service remembers of one sandbox. It is guarded by Service.mu.
type state struct {
	used      time.Time
	keepAlive *fleet.Lease
	began     *fleet.Instance // that the running session began with, if it did so on this server
	timeout   *time.Timer
	commands  []*Command
}

// Open returns the service. See [Service.Recover] for the sandboxes that have outlived an earlier server.
func Open(ctx context.Context, cfg Config) (*Service, error) {
	if err := errors.Join(os.RemoveAll(cfg.LogDir), os.MkdirAll(cfg.LogDir, 0o700)); err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, vault: newVault(cfg.Secret), states: make(map[string]*state)}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.work.Go(s.sweep)
	return s, nil
}

// Close ends every command, and waits. The fleet parks the sandboxes.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.work.Wait()
}

// enter counts work that Close waits for, until s.work.Done is called.
func (s *Service) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return s.cfg.Fleet.Refusal()
	}
	s.work.Add(1)
	return nil
}

// withState calls f, which must not wait, with a sandbox's state.
func (s *Service) withState(id string, f func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := cmp.Or(s.states[id], new(state))
	f(st)
	if st.used, s.states[id] = time.Now(), st; st.timeout == nil && st.keepAlive == nil && len(st.commands) == 0 {
		delete(s.states, id)
	}
}

// sweep forgets old commands, records and snapshots, until the service closes.
func (s *Service) sweep() {
	for tick := time.Tick(time.Minute); ; {
		select {
		case <-tick:
		case <-s.ctx.Done():
			return
		}
		s.mu.Lock()
		for id, st := range s.states {
			if st.timeout == nil && st.keepAlive == nil && time.Since(st.used) > keepCommands && st.trim(0, 0) {
				delete(s.states, id)
			}
		}
		s.mu.Unlock()
		err := errors.Join(s.cfg.DB.ForgetStandalones(s.ctx, time.Now().Add(-keepRecords)), s.deleteExpired(s.ctx))
		if err != nil && s.ctx.Err() == nil {
			slog.Warn("cannot clear away stopped sandboxes and expired snapshots", "error", err)
		}
	}
}

// Drain lets each sandbox be parked, and so handed over, once it has no command running. The fleet must be draining.
func (s *Service) Drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, st := range s.states {
		st.releaseKeepAlive()
	}
}

// keepAlive keeps a sandbox live until it stops, or the fleet drains.
func (s *Service) keepAlive(ctx context.Context, id string) error {
	var kept bool
	if s.withState(id, func(st *state) { kept = st.keepAlive != nil }); kept || s.cfg.Fleet.Draining() {
		return nil
	}
	lease, err := s.cfg.Fleet.Acquire(ctx, id, fleet.KeepAlive)
	s.withState(id, func(st *state) {
		if st.keepAlive = lease; s.cfg.Fleet.Draining() {
			st.releaseKeepAlive()
		}
	})
	return err
}

func (st *state) releaseKeepAlive() {
	if st.keepAlive != nil {
		st.keepAlive.Release()
		st.keepAlive = nil
	}
}

// Running returns the number of running commands.
func (s *Service) Running() int64 { return s.running.Load() }
