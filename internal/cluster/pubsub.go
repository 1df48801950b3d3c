package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/storage/db"
)

// A Topic is a kind of change in the database.
type Topic byte

// The topics, with what their subjects are.
const (
	Events    Topic = 'e' // the key of a chat that has new ones
	Deleted   Topic = 'd' // the key of a chat
	Revoked   Topic = 'k' // none: a key or a sign-in has ended
	PairMoved Topic = 'r' // the hash of a relay's pair, which opens another chat
)

// publishPause is the least time between a node's notifications, however many chats it has.
const publishPause = 5 * time.Millisecond

// A Handler is told of a change.
type Handler func(ctx context.Context, subject string)

type pubsub struct {
	wake chan struct{}

	mu       sync.Mutex
	unsent   map[string]bool
	handlers map[Topic]Handler
}

// Publish implements [PubSub].
func (n *Node) Publish(topic Topic, subject string) {
	n.pubsub.mu.Lock()
	defer n.pubsub.mu.Unlock()
	if n.pubsub.unsent == nil {
		n.pubsub.unsent = make(map[string]bool)
	}
	n.pubsub.unsent[string(topic)+subject] = true
	select {
	case n.pubsub.wake <- struct{}{}:
	default:
	}
}

// Subscribe implements [PubSub].
func (n *Node) Subscribe(topic Topic, read Handler) {
	n.pubsub.mu.Lock()
	defer n.pubsub.mu.Unlock()
	if n.pubsub.handlers == nil {
		n.pubsub.handlers = make(map[Topic]Handler)
	}
	n.pubsub.handlers[topic] = read
}

// publish sends what is published, until ctx ends. A notification is the sender's fence, and then items.
func (n *Node) publish(ctx context.Context) {
	const longest = 100 // of an item
	for {
		select {
		case <-n.pubsub.wake:
		case <-ctx.Done():
			return
		}
		n.pubsub.mu.Lock()
		items := slices.Collect(maps.Keys(n.pubsub.unsent))
		n.pubsub.unsent = nil
		n.pubsub.mu.Unlock()
		for some := range slices.Chunk(items, db.MaxNotification/longest) {
			bounded, cancel := context.WithTimeout(ctx, n.cfg.Lease/heartbeatsPerLease)
			_ = n.lease.Notify(bounded, fmt.Sprint(n.Fence(), " ", strings.Join(some, " ")))
			cancel()
		}
		time.Sleep(publishPause)
	}
}

// listen passes notifications to their handlers, until ctx ends.
func (n *Node) listen(ctx context.Context) {
	own := fmt.Sprint(n.Fence())
	heard := func(notification string) {
		sender, items, _ := strings.Cut(notification, " ")
		if sender == own {
			return
		}
		for item := range strings.FieldsSeq(items) {
			n.pubsub.mu.Lock()
			read := n.pubsub.handlers[Topic(item[0])]
			n.pubsub.mu.Unlock()
			if read != nil {
				read(ctx, item[1:])
			}
		}
	}
	_ = n.lease.Listen(ctx, heard)
	for range n.heartbeats(ctx) {
		_ = n.lease.Listen(ctx, heard)
	}
}
