// Package cluster makes a server one node of many.
//
// The database decides everything. A node has a lease there, with a fencing
// number that each of its writes is checked against. A sandbox that is in use
// has one node for its owner, and the others forward its requests. When a lease
// runs out, any node deletes it, which frees its sandboxes.
//
// A nil [Node] stands for a single machine, which owns everything.
package cluster

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/store"
)

// Config is what a node needs to join.
type Config struct {
	DB      *store.DB
	Secret  string // that all nodes share
	Address string // at which the others reach this one
	Lease   time.Duration
}

// Duties are what a node asks of the rest of the server.
type Duties struct {
	// Room returns how many more sandboxes may be live.
	Room func() int
	// Probe reports whether work could be stored.
	Probe func(context.Context) error
	// Adopt puts in order a sandbox that has just been taken. It must not hold it.
	Adopt func(ctx context.Context, sandboxID string) error
	// Evict saves and removes what there is of a sandbox here. If it fails, the node keeps it, and tries again.
	Evict func(ctx context.Context, sandboxID string) error
	// Recheck is called at each beat, to make up for any news that was lost.
	Recheck []func(context.Context) error
}

// A Node is safe for concurrent use.
type Node struct {
	cfg    Config
	lease  *store.Lease
	peers  *peers
	news   news
	lost   chan struct{}
	leave  func()
	duties atomic.Pointer[Duties]

	renewed  atomic.Pointer[time.Time] // just before the last renewal was sent
	draining atomic.Bool
	unfit    atomic.Bool // The last probe failed.

	ctx     context.Context // of the duties
	chores  sync.WaitGroup
	mu      sync.Mutex
	owned   map[string]*tenure // by sandbox
	stopped bool
}

// beatsPerTerm is how often a lease is renewed.
const beatsPerTerm = 5

// Join adds a node to the cluster. It takes no work before [Node.Serve].
func Join(ctx context.Context, cfg Config) (_ *Node, err error) {
	n := &Node{cfg: cfg, lost: make(chan struct{}), owned: make(map[string]*tenure)}
	n.news.wake = make(chan struct{}, 1)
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
	for _, loop := range []func(context.Context){n.keepLease, n.tell, n.listen} {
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
func (n *Node) Serve(ctx context.Context, d Duties) (stop func(), _ error) {
	var cancel context.CancelFunc
	n.ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
	n.duties.Store(&d)
	n.chores.Go(func() {
		for range n.beats(n.ctx) {
			n.sweep(&d)
		}
	})
	return func() {
		n.mu.Lock()
		n.stopped = true
		n.mu.Unlock()
		cancel()
		n.chores.Wait()
	}, n.renew(ctx)
}

// beats yields at each one, until ctx ends.
func (n *Node) beats(ctx context.Context) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		for tick := time.Tick(n.cfg.Lease / beatsPerTerm); ; {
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
	inTouch := time.Now()
	for range n.beats(ctx) {
		before := *n.renewed.Load()
		err := n.renew(ctx)
		if errors.Is(err, store.ErrFenced) {
			slog.Error("this node's lease ran out, and was taken away", "fence", n.lease.Fence)
			close(n.lost)
			return
		}
		// When the database has been away, every node gets a whole term to come back.
		if err != nil || time.Since(before) > n.cfg.Lease/2 {
			inTouch = time.Now()
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, n.cfg.Lease/beatsPerTerm)
		if time.Since(inTouch) > n.cfg.Lease {
			expelled, _ := n.lease.Expel(bounded) // The next beat tries again.
			for _, address := range expelled {
				slog.Warn("took away the lease of a node that is silent", "address", address)
			}
		}
		_, _ = n.survey(bounded) // likewise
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
	if d := n.duties.Load(); d != nil && !n.draining.Load() && !n.unfit.Load() {
		return max(0, d.Room())
	}
	return -1
}

// survey returns the cluster's nodes, and ends the requests to any that is gone.
func (n *Node) survey(ctx context.Context) ([]store.Node, error) {
	known := n.peers.known()
	nodes, err := n.lease.Nodes(ctx)
	if err == nil {
		n.peers.update(known, nodes)
	}
	return nodes, err
}

// sweep does the work of a beat that may take long.
func (n *Node) sweep(d *Duties) {
	n.unfit.Store(d.Probe(n.ctx) != nil)
	n.freeUnused()
	err := n.adoptAbandoned()
	for _, recheck := range d.Recheck {
		err = errors.Join(err, recheck(n.ctx))
	}
	if err != nil && n.ctx.Err() == nil && !fault.Unavailable.Is(err) {
		slog.Warn("cannot keep up with the cluster", "error", err)
	}
}

// Fence returns the node's fencing number, or on a single machine zero.
func (n *Node) Fence() int64 {
	if n == nil {
		return 0
	}
	return n.lease.Fence
}

// Lost is closed when the lease has been taken away. The node can then write
// nothing, and must be closed; the server can join again as a new one.
func (n *Node) Lost() <-chan struct{} { return n.lost }

// Fit refuses work whose result could not be stored.
func (n *Node) Fit(ctx context.Context) error {
	if n == nil || !n.unfit.Load() {
		return nil
	}
	err := n.duties.Load().Probe(ctx)
	n.unfit.Store(err != nil)
	return err
}

// Drain has the node take no more sandboxes, and give up each that it has as soon as no work needs it.
func (n *Node) Drain(ctx context.Context) {
	n.draining.Store(true)
	_ = n.renew(ctx) // If the others are not told, they learn it from their next request.
	n.freeUnused()
}

// Draining reports whether [Node.Drain] has been called.
func (n *Node) Draining() bool { return n != nil && n.draining.Load() }
