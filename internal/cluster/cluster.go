// Package cluster owns what differs when a server is one node of many: membership, sandbox ownership, request
// forwarding and notifications. The areas above it use [Ownership] and [PubSub], which [Node] implements for a
// cluster and [Single] for one machine. It imports only storage and base, and knows a sandbox only by its id.
//
// The database is the source of truth. Each node has a lease there, with a fencing number that is checked on each of its writes. A sandbox in use
// is owned by one node, to which the others forward its requests. When a lease expires, any node may delete it, which frees that node's sandboxes.
package cluster

import "context"

// Ownership decides which node owns a sandbox. When the work belongs on another node, a method's error is a [Redirect].
type Ownership interface {
	// Acquire makes this node a sandbox's owner until release is called. A draining node cannot acquire a sandbox
	// that it does not already own. The id need not be in the database, but must be one that berth generated.
	Acquire(ctx context.Context, sandboxID string) (release func(), err error)
	// AcquireForRequest is like Acquire, but redirects an unowned sandbox to a node with room, and does not delay a
	// drain. taken reports that this node was not the owner before.
	AcquireForRequest(ctx context.Context, sandboxID string) (release func(), taken bool, err error)
	// Retain is Acquire for a sandbox that this node owns, or is adopting. It never waits.
	Retain(sandboxID string) (release func())
	// Find returns a [Redirect] if another node owns a sandbox.
	Find(ctx context.Context, sandboxID string) error
	// Place returns a [Redirect] if a new or parked sandbox should run on another node.
	Place(context.Context) error
	// Fence returns this node's fencing number, which identifies it as an owner in the database.
	Fence() int64
	// TagID appends this node's fencing number to the id of something that exists only here, such as a running build.
	TagID(id string) string
	// UntagID undoes TagID. It returns a [Redirect] if the tag names another node that is still in the cluster.
	UntagID(ctx context.Context, tagged string) (id string, err error)
	// Stopping returns the error for work that arrives during shutdown: refusal on a single machine, a [Redirect] in a cluster.
	Stopping(refusal error) error
}

// PubSub tells the other nodes that something has changed in the database.
type PubSub interface {
	// Publish queues a notification. subject must not contain a space. Delivery is best-effort; see [Hooks.Recheck].
	Publish(topic Topic, subject string)
	// Subscribe sets the only handler for what other nodes publish on a topic. Handlers run one at a time, so a slow one delays the rest.
	Subscribe(Topic, Handler)
}

// Single implements [Ownership] and [PubSub] for one machine, which owns every sandbox and has no peers to notify.
type Single struct{}

// Acquire implements [Ownership].
func (Single) Acquire(context.Context, string) (func(), error) { return func() {}, nil }

// AcquireForRequest implements [Ownership].
func (Single) AcquireForRequest(context.Context, string) (func(), bool, error) {
	return func() {}, false, nil
}

// Retain implements [Ownership].
func (Single) Retain(string) func() { return func() {} }

// Find implements [Ownership].
func (Single) Find(context.Context, string) error { return nil }

// Place implements [Ownership].
func (Single) Place(context.Context) error { return nil }

// Fence implements [Ownership].
func (Single) Fence() int64 { return 0 }

// TagID implements [Ownership].
func (Single) TagID(id string) string { return id }

// UntagID implements [Ownership].
func (Single) UntagID(_ context.Context, id string) (string, error) { return id, nil }

// Stopping implements [Ownership].
func (Single) Stopping(refusal error) error { return refusal }

// Publish implements [PubSub].
func (Single) Publish(Topic, string) {}

// Subscribe implements [PubSub].
func (Single) Subscribe(Topic, Handler) {}
