package cluster

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// Config is what a node needs to join.
type Config struct {
	DB      *db.DB
	Secret  string // shared by all nodes
	Address string // where the other nodes reach this one
	Lease   time.Duration
}

// Hooks are the callbacks through which a node uses the rest of the server.
type Hooks struct {
	// Room returns how many more sandboxes may be live.
	Room func() int
	// Probe checks that storage is reachable and has room.
	Probe func(context.Context) error
	// Adopt recovers a sandbox that this node has just taken over. It must not call [Node.Acquire] on it, which would deadlock.
	Adopt func(ctx context.Context, sandboxID string) error
	// Evict saves a sandbox and removes its local state. If it fails, the node keeps ownership and retries.
	Evict func(ctx context.Context, sandboxID string) error
	// Recheck is called at each heartbeat, to make up for any notification that was lost.
	Recheck []func(context.Context) error
}

// A Node is safe for concurrent use.
type Node struct {
	cfg    Config
	lease  *db.Lease
	peers  *peers
	pubsub pubsub
	lost   chan struct{}
	leave  func()
	hooks  atomic.Pointer[Hooks]

	renewed   atomic.Pointer[time.Time] // the time just before the last successful renewal was sent
	draining  atomic.Bool
	unhealthy atomic.Bool // The last probe failed.

	ctx        context.Context // passed to the hooks
	background sync.WaitGroup
	mu         sync.Mutex
	owned      map[string]*ownership // by sandbox
	stopped    bool
}

// heartbeatsPerLease is how many times a lease is renewed within its duration.
const heartbeatsPerLease = 5

// Join adds a node to the cluster. It takes no work before [Node.Serve].
func Join(ctx context.Context, cfg Config) (_ *Node, err error) {
	n := &Node{cfg: cfg, lost: make(chan struct{}), owned: make(map[string]*ownership)}
	n.pubsub = pubsub{wake: make(chan struct{}, 1), unsent: make(map[string]bool), handlers: make(map[Topic]Handler)}
	if n.peers, err = newPeers(cfg.Secret); err != nil {
		return nil, err
	}
	n.renewed.Store(new(time.Now()))
	if n.lease, err = cfg.DB.Join(ctx, cfg.Address, cfg.Lease); err != nil {
		return nil, err
	}
	slog.Info("joined the cluster", "fence", n.lease.Fence, "address", cfg.Address)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){n.keepLease, n.publish, n.listen} {
		loops.Go(func() { loop(ctx) })
	}
	n.leave = func() {
		cancel()
		loops.Wait()
	}
	return n, nil
}

// Close leaves the cluster. If the database is unreachable, the lease is left to expire.
func (n *Node) Close() {
	n.leave()
	n.peers.transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), n.cfg.Lease)
	defer cancel()
	if err := n.lease.Close(ctx); err != nil {
		slog.Warn("cannot give up the lease", "error", err)
	}
}

// Serve lets the node accept work until stop is called.
func (n *Node) Serve(ctx context.Context, hooks Hooks) (stop func(), _ error) {
	var cancel context.CancelFunc
	n.ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
	n.hooks.Store(&hooks)
	n.background.Go(func() {
		for range n.heartbeats(n.ctx) {
			n.sweep(&hooks)
		}
	})
	return func() {
		n.mu.Lock()
		n.stopped = true
		n.mu.Unlock()
		cancel()
		n.background.Wait()
	}, n.renew(ctx)
}

// heartbeats yields once per heartbeat interval, until ctx ends.
func (n *Node) heartbeats(ctx context.Context) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		for tick := time.Tick(n.cfg.Lease / heartbeatsPerLease); ; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
			if !yield(struct{}{}) {
				return
			}
		}
	}
}

// keepLease renews this node's lease, and deletes other nodes' expired leases.
func (n *Node) keepLease(ctx context.Context) {
	connectedSince := time.Now()
	for range n.heartbeats(ctx) {
		before := *n.renewed.Load()
		err := n.renew(ctx)
		if errors.Is(err, db.ErrFenced) {
			slog.Error("this node's lease ran out, and was taken away", "fence", n.lease.Fence)
			close(n.lost)
			return
		}
		// After a database outage, give every node a full lease period to reconnect before expelling any.
		if err != nil || time.Since(before) > n.cfg.Lease/2 {
			connectedSince = time.Now()
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, n.cfg.Lease/heartbeatsPerLease)
		if time.Since(connectedSince) > n.cfg.Lease {
			expelled, _ := n.lease.Expel(bounded) // The next heartbeat tries again.
			for _, address := range expelled {
				slog.Warn("took away the lease of a node that is silent", "address", address)
			}
		}
		_, _ = n.listNodes(bounded) // The next heartbeat tries again.
		cancel()
	}
}

func (n *Node) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.cfg.Lease/2)
	defer cancel()
	sent := time.Now()
	err := n.lease.Renew(ctx, n.room())
	if err == nil {
		n.renewed.Store(&sent)
	}
	return err
}

func (n *Node) room() int {
	if hooks := n.hooks.Load(); hooks != nil && !n.draining.Load() && !n.unhealthy.Load() {
		return max(0, hooks.Room())
	}
	return -1
}

// listNodes returns the cluster's nodes, and cancels the requests forwarded to any that has left.
func (n *Node) listNodes(ctx context.Context) ([]db.Node, error) {
	known := n.peers.known()
	nodes, err := n.lease.Nodes(ctx)
	if err == nil {
		n.peers.update(known, nodes)
	}
	return nodes, err
}

// sweep does the work of a heartbeat that may take long.
func (n *Node) sweep(hooks *Hooks) {
	n.unhealthy.Store(hooks.Probe(n.ctx) != nil)
	n.freeUnused()
	err := n.adoptAbandoned()
	for _, recheck := range hooks.Recheck {
		err = errors.Join(err, recheck(n.ctx))
	}
	if err != nil && n.ctx.Err() == nil && !fault.Unavailable.Is(err) {
		slog.Warn("cannot keep up with the cluster", "error", err)
	}
}

// Fence implements [Ownership].
func (n *Node) Fence() int64 {
	return n.lease.Fence
}

// Lost is closed when another node has deleted this node's lease. The node can then write nothing, and must be
// closed; the server can join again as a new node.
func (n *Node) Lost() <-chan struct{} { return n.lost }

// CheckHealth fails if storage is unavailable. It probes only if the last probe failed.
func (n *Node) CheckHealth(ctx context.Context) error {
	if !n.unhealthy.Load() {
		return nil
	}
	err := n.hooks.Load().Probe(ctx)
	n.unhealthy.Store(err != nil)
	return err
}

// Drain stops the node from taking sandboxes, and releases each one that it owns as soon as no work needs it.
func (n *Node) Drain(ctx context.Context) {
	n.draining.Store(true)
	_ = n.renew(ctx) // If this fails, peers find out when a request is declined.
	n.freeUnused()
}
