// Package plain is the life of sandboxes that an app drives by itself, with no
// chat. One stays live until it is stopped or reaches its timeout, and its files
// then go. A chat's sandbox can be driven in the same way, and stays the chat's.
package plain

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/store"
)

// How long things are kept. docs/vercel-sandbox.md states them.
const (
	keepCommands = time.Hour // after a sandbox's last use, unless it is held
	keepRecords  = 7 * 24 * time.Hour
)

// Config is what a service needs.
type Config struct {
	DB              *store.DB
	Fleet           *fleet.Fleet
	Chats           *chat.Service
	Snapshots       *snapshot.Store
	Gateway         *gateway.Gateway
	Node            *cluster.Node // nil on a single machine
	DefaultSnapshot string
	LogDir          string // for commands' output; emptied at each start
}

// A Service is safe for concurrent use.
type Service struct {
	cfg     Config
	ctx     context.Context // ends when the service closes
	cancel  context.CancelFunc
	work    sync.WaitGroup
	running atomic.Int64 // commands

	mu     sync.Mutex
	states map[string]*state
}

// A state is what is in memory of one sandbox.
type state struct {
	users int // guarded by Service.mu, as is used
	used  time.Time

	mu       sync.Mutex // held through each change
	chat     *chat.Chat // that has it, as of this change
	release  func()     // of the hold that keeps it live
	timeout  *time.Timer
	commands []*Command
}

// Open returns the service. Sandboxes that outlived the last server keep their timeouts.
func Open(ctx context.Context, cfg Config) (*Service, error) {
	var running []store.Plain
	var err error
	if cfg.Node == nil { // In a cluster, see Adopt.
		running, err = cfg.DB.RunningPlains(ctx)
	}
	if err = errors.Join(err, os.RemoveAll(cfg.LogDir), os.MkdirAll(cfg.LogDir, 0o700)); err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, states: make(map[string]*state)}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, record := range running {
		st, unlock, _ := s.lock(record.ID) // The service is open.
		s.arm(st, record)
		unlock()
	}
	s.work.Go(s.sweep)
	return s, nil
}

// Close ends every command, and waits. The sandboxes are the fleet's to park.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.work.Wait()
}

// lock returns a sandbox's state, locked. Close waits for unlock.
func (s *Service) lock(id string) (_ *state, unlock func(), _ error) {
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return nil, nil, s.cfg.Node.Stopping(fleet.ErrClosed)
	}
	st := s.states[id]
	if st == nil {
		st = new(state)
		s.states[id] = st
	}
	st.users++
	s.work.Add(1)
	s.mu.Unlock()

	st.mu.Lock()
	return st, func() {
		defer s.work.Done()
		defer st.mu.Unlock()
		s.mu.Lock()
		defer s.mu.Unlock()
		if st.users, st.used = st.users-1, time.Now(); st.users == 0 && st.timeout == nil && len(st.commands) == 0 {
			delete(s.states, id)
		}
	}, nil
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
			if st.users == 0 && st.timeout == nil && time.Since(st.used) > keepCommands && st.trim(0, 0) {
				delete(s.states, id)
			}
		}
		s.mu.Unlock()
		err := errors.Join(s.cfg.DB.ForgetPlains(s.ctx, time.Now().Add(-keepRecords)), s.cfg.Snapshots.DeleteExpired(s.ctx))
		if err != nil && s.ctx.Err() == nil {
			slog.Warn("cannot clear away stopped sandboxes and expired snapshots", "error", err)
		}
	}
}

// Drain lets each sandbox be parked, and so handed over, once it has no command running.
func (s *Service) Drain() {
	s.mu.Lock()
	ids := slices.Collect(maps.Keys(s.states))
	s.mu.Unlock()
	for _, id := range ids {
		s.work.Go(func() { // A change can take long.
			if st, unlock, err := s.lock(id); err == nil {
				defer unlock()
				st.letGo()
			}
		})
	}
}

// letGo ends the hold that keeps the sandbox live, if there is one.
func (st *state) letGo() {
	if st.release != nil {
		st.release()
		st.release = nil
	}
}

// Running returns how many commands run.
func (s *Service) Running() int64 { return s.running.Load() }
