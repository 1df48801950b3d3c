package cluster

import (
	"context"
	"sync"
	"time"
)

type refKind int

const (
	workRef    refKind = iota // keeps the sandbox on this node
	requestRef                // keeps it here unless the node is draining
)

// ownership counts this node's references to a sandbox. It is guarded by Node.mu.
type ownership struct {
	refs     [2]int        // by kind
	changing chan struct{} // non-nil while ownership is being taken or released; closed afterwards
}

// Acquire implements [Ownership].
func (n *Node) Acquire(ctx context.Context, sandboxID string) (release func(), err error) {
	release, _, err = n.acquire(ctx, sandboxID, workRef)
	return release, err
}

// AcquireForRequest implements [Ownership].
func (n *Node) AcquireForRequest(ctx context.Context, sandboxID string) (release func(), taken bool, err error) {
	if err = n.Find(ctx, sandboxID); err == nil && !n.has(sandboxID) {
		err = n.Place(ctx)
	}
	if err != nil {
		return nil, false, err
	}
	return n.acquire(ctx, sandboxID, requestRef)
}

// Find implements [Ownership].
func (n *Node) Find(ctx context.Context, sandboxID string) error {
	if n.has(sandboxID) {
		return n.checkLease()
	}
	owner, err := n.lease.Owner(ctx, sandboxID)
	if err != nil || owner.Fence == 0 || owner.Fence == n.Fence() {
		return err
	}
	return Redirect{owner}
}

func (n *Node) has(sandboxID string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.owned[sandboxID] != nil
}

// checkLease fails if this node's lease may have expired, as after a long pause, since its sandboxes may have a new owner.
func (n *Node) checkLease() error {
	if time.Since(*n.renewed.Load()) > n.cfg.Lease {
		return Redirect{}
	}
	return nil
}

func (n *Node) acquire(ctx context.Context, id string, kind refKind) (release func(), taken bool, err error) {
	n.mu.Lock()
	o := n.owned[id]
	for ; o != nil && o.changing != nil; o = n.owned[id] {
		changed := o.changing
		n.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		}
		n.mu.Lock()
	}
	if taken = o == nil; taken && (n.draining.Load() || n.hooks.Load() == nil) {
		n.mu.Unlock()
		return nil, false, Redirect{}
	}
	if taken {
		o = &ownership{changing: make(chan struct{})}
		n.owned[id] = o
	}
	o.refs[kind]++
	n.mu.Unlock()

	if taken {
		if err := n.take(ctx, id, o); err != nil {
			return nil, false, err
		}
	}
	return n.releaser(id, o, kind), taken, nil
}

// Retain implements [Ownership].
func (n *Node) Retain(sandboxID string) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	o := n.owned[sandboxID]
	o.refs[workRef]++
	return n.releaser(sandboxID, o, workRef)
}

func (n *Node) releaser(id string, o *ownership, kind refKind) func() {
	return sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		o.refs[kind]--
		n.freeLocked(id, o)
	})
}

// take records this node as a sandbox's owner in the database, and recovers the sandbox. o.changing must be set.
func (n *Node) take(ctx context.Context, id string, o *ownership) error {
	ctx = context.WithoutCancel(ctx)
	owner, err := n.lease.Take(ctx, id)
	switch {
	case err != nil, owner.Fence == 0:
	case owner.Fence != n.Fence():
		err = Redirect{owner}
	default:
		if err = n.hooks.Load().Adopt(ctx, id); err != nil {
			_ = n.lease.Release(ctx, id) // If this fails too, the sandbox's next request comes here and retries Adopt.
		}
	}
	n.settle(id, o, err == nil)
	return err
}

// settle ends a change of ownership.
func (n *Node) settle(id string, o *ownership, kept bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(o.changing)
	o.changing = nil
	if !kept {
		delete(n.owned, id)
	}
}

// freeLocked evicts and releases a sandbox in the background, unless references still keep it here.
func (n *Node) freeLocked(id string, o *ownership) {
	if n.owned[id] != o || o.changing != nil || o.refs[workRef] > 0 || o.refs[requestRef] > 0 && !n.draining.Load() || n.stopped {
		return
	}
	o.changing = make(chan struct{})
	n.background.Go(func() {
		kept := n.hooks.Load().Evict(n.ctx, id) != nil // The next heartbeat tries again.
		if !kept {
			_ = n.lease.Release(n.ctx, id) // On failure, the sandbox's next request comes here and takes it again.
		}
		n.settle(id, o, kept)
	})
}

func (n *Node) freeUnused() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, o := range n.owned {
		n.freeLocked(id, o)
	}
}

// adoptAbandoned recovers the sandboxes of lost nodes. Only the oldest node does this, since one is enough.
func (n *Node) adoptAbandoned() error {
	if !n.peers.isOldest(n.Fence()) {
		return nil
	}
	ids, err := n.lease.Abandoned(n.ctx)
	for _, id := range ids {
		release, failure := n.Acquire(n.ctx, id)
		if failure == nil {
			release()
		} else if !IsRedirect(failure) {
			err = failure
		}
	}
	return err
}
