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
	Secret  string // that all nodes share
	Address string // at which the others reach this one
	Lease   time.Duration
}

// Hooks are what a node asks of the rest of the server.
type Hooks struct {
	// Room returns how many more sandboxes may be live.
	Room func() int
	// Probe reports whether work could be stored.
	Probe func(context.Context) error
	// Adopt puts in order a sandbox that has just been taken. It must not hold it.
	Adopt func(ctx context.Context, sandboxID string) error
	// Evict saves and removes what there is of a sandbox here. If it fails, the node keeps it, and tries again.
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

	renewed   atomic.Pointer[time.Time] // just before the last renewal was sent
	draining  atomic.Bool
	unhealthy atomic.Bool // The last probe failed.

	ctx        context.Context // of the hooks
	background sync.WaitGroup
	mu         sync.Mutex
	owned      map[string]*ownership // by sandbox
	stopped    bool
}

// heartbeatsPerLease is how often a lease is renewed.
const heartbeatsPerLease = 5

// Join adds a node to the cluster. It takes no work before [Node.Serve].
func Join(ctx context.Context, cfg Config) (_ *Node, err error) {
	n := &Node{cfg: cfg, lost: make(chan struct{}), owned: make(map[string]*ownership)}
	n.pubsub.wake = make(chan struct{}, 1)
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

// Close leaves the cluster. If the database is away, the lease is left to run out.
func (n *Node) Close() {
	n.leave()
	n.peers.transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), n.cfg.Lease)
	defer cancel()
	if err := n.lease.Close(ctx); err != nil {
		slog.Warn("cannot give up the lease", "error", err)
	}
}

// Serve has the node take work, until stop is called.
func (n *Node) Serve(ctx context.Context, d Hooks) (stop func(), _ error) {
	var cancel context.CancelFunc
	n.ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
	n.hooks.Store(&d)
	n.background.Go(func() {
		for range n.heartbeats(n.ctx) {
			n.sweep(&d)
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

// heartbeats yields at each one, until ctx ends.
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

// keepLease renews this node's lease, and takes away those that have run out.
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
		// When the database has been away, every node gets a whole lease to come back.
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
		_, _ = n.listNodes(bounded) // likewise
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
	if d := n.hooks.Load(); d != nil && !n.draining.Load() && !n.unhealthy.Load() {
		return max(0, d.Room())
	}
	return -1
}

// listNodes returns the cluster's nodes, and ends the requests to any that is gone.
func (n *Node) listNodes(ctx context.Context) ([]db.Node, error) {
	known := n.peers.known()
	nodes, err := n.lease.Nodes(ctx)
	if err == nil {
		n.peers.update(known, nodes)
	}
	return nodes, err
}

// sweep does the work of a heartbeat that may take long.
func (n *Node) sweep(d *Hooks) {
	n.unhealthy.Store(d.Probe(n.ctx) != nil)
	n.freeUnused()
	err := n.adoptAbandoned()
	for _, recheck := range d.Recheck {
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

// Lost is closed when the lease has been taken away. The node can then write
// nothing, and must be closed; the server can join again as a new one.
func (n *Node) Lost() <-chan struct{} { return n.lost }

// CheckHealth refuses work whose result could not be stored.
func (n *Node) CheckHealth(ctx context.Context) error {
	if !n.unhealthy.Load() {
		return nil
	}
	err := n.hooks.Load().Probe(ctx)
	n.unhealthy.Store(err != nil)
	return err
}

// Drain has the node take no more sandboxes, and give up each that it has as soon as no work needs it.
func (n *Node) Drain(ctx context.Context) {
	n.draining.Store(true)
	_ = n.renew(ctx) // If the others are not told, they learn it from their next request.
	n.freeUnused()
}

// Draining reports whether [Node.Drain] has been called.
func (n *Node) Draining() bool { return n.draining.Load() }
