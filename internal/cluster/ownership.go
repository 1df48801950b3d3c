package cluster

import (
	"context"
	"sync"
	"time"
)

type holdKind int

const (
	work    holdKind = iota // keeps a sandbox here
	request                 // does so unless the node drains
)

// ownership counts this node's references to a sandbox. It is guarded by Node.mu.
type ownership struct {
	holds    [2]int        // by kind
	changing chan struct{} // set while it is being taken or given up, and closed after
}

// Hold implements [Ownership].
func (n *Node) Hold(ctx context.Context, sandboxID string) (release func(), err error) {
	release, _, err = n.hold(ctx, sandboxID, work)
	return release, err
}

// Own implements [Ownership].
func (n *Node) Own(ctx context.Context, sandboxID string) (release func(), taken bool, err error) {
	if err = n.Find(ctx, sandboxID); err == nil && !n.has(sandboxID) {
		err = n.Place(ctx)
	}
	if err != nil {
		return nil, false, err
	}
	return n.hold(ctx, sandboxID, request)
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

// checkLease keeps a node that has been paused from serving what may be another's by now.
func (n *Node) checkLease() error {
	if time.Since(*n.renewed.Load()) > n.cfg.Lease {
		return Redirect{}
	}
	return nil
}

func (n *Node) hold(ctx context.Context, id string, kind holdKind) (release func(), taken bool, err error) {
	n.mu.Lock()
	t := n.owned[id]
	for ; t != nil && t.changing != nil; t = n.owned[id] {
		changed := t.changing
		n.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		}
		n.mu.Lock()
	}
	if taken = t == nil; taken && (n.draining.Load() || n.hooks.Load() == nil) {
		n.mu.Unlock()
		return nil, false, Redirect{}
	}
	if taken {
		t = &ownership{changing: make(chan struct{})}
		n.owned[id] = t
	}
	t.holds[kind]++
	n.mu.Unlock()

	if taken {
		if err := n.take(ctx, id, t); err != nil {
			return nil, false, err
		}
	}
	return sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		t.holds[kind]--
		n.freeLocked(id, t)
	}), taken, nil
}

// take makes this node the owner of a sandbox whose ownership is changing.
func (n *Node) take(ctx context.Context, id string, t *ownership) error {
	ctx = context.WithoutCancel(ctx)
	owner, err := n.lease.Take(ctx, id)
	switch {
	case err != nil, owner.Fence == 0:
	case owner.Fence != n.Fence():
		err = Redirect{owner}
	default:
		if err = n.hooks.Load().Adopt(ctx, id); err != nil {
			_ = n.lease.Release(ctx, id) // If that fails too, the next request for it comes here and adopts it.
		}
	}
	n.settle(id, t, err == nil)
	return err
}

// settle ends a change of ownership.
func (n *Node) settle(id string, t *ownership, kept bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(t.changing)
	t.changing = nil
	if !kept {
		delete(n.owned, id)
	}
}

// freeLocked gives up a sandbox in the background, unless it is held.
func (n *Node) freeLocked(id string, t *ownership) {
	if n.owned[id] != t || t.changing != nil || t.holds[work] > 0 || t.holds[request] > 0 && !n.draining.Load() || n.stopped {
		return
	}
	t.changing = make(chan struct{})
	n.background.Go(func() {
		kept := n.hooks.Load().Evict(n.ctx, id) != nil // The next heartbeat tries again.
		if !kept {
			_ = n.lease.Release(n.ctx, id) // If that has not happened, its next request comes here, and takes it again.
		}
		n.settle(id, t, kept)
	})
}

func (n *Node) freeUnused() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, t := range n.owned {
		n.freeLocked(id, t)
	}
}

// adoptAbandoned ends the work that lost nodes have left. One node's doing so is enough.
func (n *Node) adoptAbandoned() error {
	if !n.peers.isOldest(n.Fence()) {
		return nil
	}
	ids, err := n.lease.Abandoned(n.ctx)
	for _, id := range ids {
		release, failure := n.Hold(n.ctx, id)
		if failure == nil {
			release()
		} else if !IsRedirect(failure) {
			err = failure
		}
	}
	return err
}
