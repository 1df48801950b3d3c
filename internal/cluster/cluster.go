// Package cluster holds all that differs when a server is one node of many. The rest of the server
// sees [Ownership] and [PubSub], which a [Node] implements for a cluster and [Single] for one machine.
// It may use storage, and knows nothing of what a sandbox is.
//
// The database decides everything. A node has a lease there, with a fencing number that each of its
// writes is checked against. A sandbox that is in use has one node for its owner, and the others
// forward its requests. When a lease runs out, any node deletes it, which frees its sandboxes.
package cluster

import "context"

// Ownership says which node has a sandbox. Where that is another, the error is a [Redirect].
type Ownership interface {
	// Hold makes this node a sandbox's owner, until release is called. It fails if this node is draining,
	// and does not have it. The id need not be on record, but must be berth's own.
	Hold(ctx context.Context, sandboxID string) (release func(), err error)
	// Own is Hold for a request. A sandbox that nobody has goes where there is room,
	// and the hold delays no drain. taken says that the node did not have it before.
	Own(ctx context.Context, sandboxID string) (release func(), taken bool, err error)
	// Find fails if another node has a sandbox.
	Find(ctx context.Context, sandboxID string) error
	// Place fails if a sandbox that is new or parked had better run on another node.
	Place(context.Context) error
	// Fence returns the number by which a sandbox's record names this node as its owner.
	Fence() int64
	// Mark adds this node's name to the id of something that exists only here.
	Mark(id string) string
	// Unmark undoes Mark. It fails if the mark is that of another node which is still there.
	Unmark(ctx context.Context, marked string) (id string, err error)
	// Stopping returns the error of work that this server refuses as it stops: refusal, unless another node will take it.
	Stopping(refusal error) error
}

// PubSub tells the other nodes that something has changed in the database.
type PubSub interface {
	// Publish sends a subject, which has no space in it, soon. It can be lost, so see [Hooks.Recheck].
	Publish(topic Topic, subject string)
	// Subscribe sets the one handler of what other nodes publish on a topic. It holds up all others while it runs.
	Subscribe(Topic, Handler)
}

// Single stands for the cluster on one machine, which owns every sandbox and has nobody to tell.
type Single struct{}

// Hold implements [Ownership].
func (Single) Hold(context.Context, string) (func(), error) { return func() {}, nil }

// Own implements [Ownership].
func (Single) Own(context.Context, string) (func(), bool, error) { return func() {}, false, nil }

// Find implements [Ownership].
func (Single) Find(context.Context, string) error { return nil }

// Place implements [Ownership].
func (Single) Place(context.Context) error { return nil }

// Fence implements [Ownership].
func (Single) Fence() int64 { return 0 }

// Mark implements [Ownership].
func (Single) Mark(id string) string { return id }

// Unmark implements [Ownership].
func (Single) Unmark(_ context.Context, id string) (string, error) { return id, nil }

// Stopping implements [Ownership].
func (Single) Stopping(refusal error) error { return refusal }

// Publish implements [PubSub].
func (Single) Publish(Topic, string) {}

// Subscribe implements [PubSub].
func (Single) Subscribe(Topic, Handler) {}
