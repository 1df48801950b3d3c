// Package chat is the life of chats and their turns.
//
// A turn belongs to the server. It goes on when its client leaves, stops only
// when it is cancelled or runs into a limit, and always ends in exactly one
// turn.finished event.
package chat

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/eventlog"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/pool"
	"github.com/berth/berth/internal/roster"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/space"
	"github.com/berth/berth/internal/store"
)

// Config is what a service needs.
type Config struct {
	DB        *store.DB
	Fleet     *fleet.Fleet
	Snapshots *snapshot.Store
	Gateway   *gateway.Gateway
	Accounts  *account.Service
	Metrics   *metrics.Metrics
	Node      *cluster.Node   // nil on a single machine
	Drivers   []driver.Driver // in order of preference

	Secret          string     // seals the chats' variables and MCP servers
	Disk            space.Disk // that sandboxes and Scratch are on
	Scratch         string     // a directory for what a request needs only while it lasts
	DefaultCLI      string     // the operator's choice, if any
	DefaultSnapshot string

	StallTimeout time.Duration // of silence from both CLI and model, while no tool runs
	RetryTime    time.Duration // of a model call that fails
	TurnTimeout  time.Duration
	CallTimeout  time.Duration
	ExpireAfter  time.Duration // zero keeps chats for ever
	TurnOutput   int64         // the most bytes of events in a turn; zero is no limit
	PoolMemory   int64         // for spare sandboxes, in bytes; zero turns the pool off
}

// A Service holds all the chats of a server. It is safe for concurrent use.
type Service struct {
	cfg   Config
	clis  roster.Roster
	vault vault
	log   *eventlog.Log
	turns sync.WaitGroup
	halt  chan struct{} // closed when Close stops waiting for turns

	pool       *pool.Pool
	background context.Context // of chores; ends when Close begins
	stopChores context.CancelFunc
	chores     sync.WaitGroup
	updating   sync.Mutex // held through each Update

	mu      sync.Mutex
	claims  map[string]*claim   // by sandbox
	claimed time.Time           // when the last claim was made
	warming map[string]*warming // by sandbox
	closed  bool
}

var (
	errCancelled = fault.Conflict.New("cancelled", "The turn was cancelled.")
	errShutdown  = fault.Failed.New("server_stopped", "The server was shut down during this turn.")
	errCrash     = fault.Failed.New("server_stopped", "The server stopped during this turn, and has been restarted.")
	errNodeLost  = fault.Failed.New("server_stopped", "The node that ran this turn was lost. The chat goes on from its last checkpoint.")
)

// Open returns the service, once it has ended the turns that a crash cut short.
func Open(ctx context.Context, cfg Config) (*Service, error) {
	s := &Service{cfg: cfg, log: eventlog.New(cfg.DB, cfg.Node), halt: make(chan struct{}), claims: make(map[string]*claim), warming: make(map[string]*warming)}
	s.clis = roster.Roster{Drivers: cfg.Drivers, Default: cfg.DefaultCLI, Accounts: cfg.Accounts, Gateway: cfg.Gateway}
	s.vault = newVault(cfg.Secret)
	if err := cfg.DB.SealChats(ctx, s.vault.reseal); err != nil {
		return nil, fmt.Errorf("seal the chats' secrets: %w", err)
	}
	if cfg.Node == nil { // In a cluster, running turns are other nodes'.
		cut, err := cfg.DB.RunningChats(ctx)
		if err == nil {
			err = s.abort(ctx, cut, errCrash, cfg.Fleet.Checkpoint)
		}
		if err != nil {
			return nil, err
		}
	}
	s.background, s.stopChores = context.WithCancel(context.WithoutCancel(ctx))
	s.pool = pool.Open(ctx, pool.Config{Fleet: cfg.Fleet, Memory: cfg.PoolMemory, LastTurn: s.lastTurn})
	cfg.Fleet.OnStopped(s.stopped)
	if cfg.ExpireAfter > 0 {
		s.chores.Go(func() { s.expire(s.background) })
	}
	return s, nil
}

// Log returns the events of all chats.
func (s *Service) Log() *eventlog.Log { return s.log }

// CLIs returns those that chats can have.
func (s *Service) CLIs() roster.Roster { return s.clis }

// Draining reports whether Close has begun.
func (s *Service) Draining() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

// Running returns how many turns run or wait for a sandbox.
func (s *Service) Running() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.claims)
}

// Close refuses new turns, and lets those that run finish until ctx ends. Then
// it fails the rest, and ends every stream.
func (s *Service) Close(ctx context.Context) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.stopChores()
	s.chores.Wait()
	s.pool.Close()
	stop := context.AfterFunc(ctx, func() {
		close(s.halt)
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, c := range s.claims {
			c.cancel(errShutdown)
		}
	})
	s.turns.Wait()
	stop()
	s.log.Close()
}
