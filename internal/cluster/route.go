package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// ErrMoving is the client's error when its request cannot reach the node that must serve it.
var ErrMoving = fault.Unavailable.New("node_unavailable", "The node that has this chat or sandbox does not answer, or is handing it over. Try again shortly.")

// A Redirect is the error for work that another node must do. To is zero if that node is not yet known.
type Redirect struct{ To db.Node }

func (Redirect) Error() string { return ErrMoving.Error() }
func (Redirect) Unwrap() error { return ErrMoving }

// Place implements [Ownership].
func (n *Node) Place(ctx context.Context) error {
	if n.room() > 0 {
		return nil
	}
	var best db.Node
	if !Forwarded(ctx) {
		nodes, err := n.listNodes(ctx)
		if err != nil {
			return err
		}
		most := n.room()
		for _, i := range rand.Perm(len(nodes)) { // random order, to spread work among nodes with equal room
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

const tagSeparator = "_node"

// TagID implements [Ownership].
func (n *Node) TagID(id string) string {
	return fmt.Sprint(id, tagSeparator, n.Fence())
}

// UntagID implements [Ownership].
func (n *Node) UntagID(ctx context.Context, tagged string) (id string, _ error) {
	id, fence, _ := strings.Cut(tagged, tagSeparator)
	if n.TagID(id) == tagged {
		return id, nil
	}
	nodes, err := n.listNodes(ctx)
	for _, other := range nodes {
		if fmt.Sprint(other.Fence) == fence {
			return id, Redirect{other}
		}
	}
	return id, err
}

// FailoverWait returns how long a request may wait for a lost node's sandboxes to be freed.
func (n *Node) FailoverWait() time.Duration { return 3 * n.cfg.Lease }

// Stopping implements [Ownership].
func (n *Node) Stopping(error) error {
	return Redirect{}
}

// IsRedirect reports whether err holds a [Redirect].
func IsRedirect(err error) bool { return errors.As(err, new(Redirect)) }
