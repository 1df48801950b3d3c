package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/store"
)

// ErrMoving is what a client is told when its request cannot be brought to the node that must serve it.
var ErrMoving = fault.Unavailable.New("node_unavailable", "The node that has this chat or sandbox does not answer, or is handing it over. Try again shortly.")

// A Redirect is the error of work that is for another node. If that is zero, it is not yet known which.
type Redirect struct{ To store.Node }

func (Redirect) Error() string { return ErrMoving.Error() }
func (Redirect) Unwrap() error { return ErrMoving }

// Place returns a [Redirect] if a sandbox that is new or parked had better run on another node.
func (n *Node) Place(ctx context.Context) error {
	if n == nil || n.room() > 0 {
		return nil
	}
	var best store.Node
	if !Forwarded(ctx) {
		nodes, err := n.survey(ctx)
		if err != nil {
			return err
		}
		most := n.room()
		for _, i := range rand.Perm(len(nodes)) { // so that equals share the work
			if other := nodes[i]; other.Room > most && !other.Expired && other.Fence != n.Fence() {
				best, most = other, other.Room
			}
		}
	}
	if best.Fence == 0 && !n.draining.Load() {
		return nil
	}
	return Redirect{best}
}

const markSeparator = "_node"

// Mark adds the node's name to the id of something that exists only here.
func (n *Node) Mark(id string) string {
	if n == nil {
		return id
	}
	return fmt.Sprint(id, markSeparator, n.Fence())
}

// Unmark undoes [Node.Mark]. It returns a [Redirect] if the mark is that of another node which is still there.
func (n *Node) Unmark(ctx context.Context, marked string) (id string, _ error) {
	id, fence, _ := strings.Cut(marked, markSeparator)
	if n == nil || n.Mark(id) == marked {
		return id, nil
	}
	nodes, err := n.survey(ctx)
	for _, other := range nodes {
		if fmt.Sprint(other.Fence) == fence {
			return id, Redirect{other}
		}
	}
	return id, err
}

// Patience returns how long a request may wait for a lost node's lease to be taken away.
func (n *Node) Patience() time.Duration { return 3 * n.cfg.Lease }

// Stopping returns the error of work that a server which is stopping refuses: in a cluster, another node will take it.
func (n *Node) Stopping(refusal error) error {
	if n == nil {
		return refusal
	}
	return Redirect{}
}

// IsRedirect reports whether err holds a [Redirect].
func IsRedirect(err error) bool { return errors.As(err, new(Redirect)) }
