package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/store"
)

// A Topic is a kind of news: that something has changed in the database.
type Topic byte

// The topics, with what their subjects are.
const (
	Events    Topic = 'e' // the key of a chat that has new ones
	Deleted   Topic = 'd' // the key of a chat
	Revoked   Topic = 'k' // none: a key or a sign-in has ended
	PairMoved Topic = 'r' // the hash of a relay's pair, which opens another chat
)

// newsPause is the least time between a node's notifications, however many chats it has.
const newsPause = 5 * time.Millisecond

// A Reader takes news. It holds up all other news while it runs.
type Reader func(ctx context.Context, subject string)

type news struct {
	wake chan struct{}

	mu      sync.Mutex
	unsent  map[string]bool
	readers map[Topic]Reader
}

// Publish tells the other nodes, soon. News can be lost, so see [Duties.Recheck]. A subject has no space in it.
func (n *Node) Publish(topic Topic, subject string) {
	if n == nil {
		return
	}
	n.news.mu.Lock()
	defer n.news.mu.Unlock()
	if n.news.unsent == nil {
		n.news.unsent = make(map[string]bool)
	}
	n.news.unsent[string(topic)+subject] = true
	select {
	case n.news.wake <- struct{}{}:
	default:
	}
}

// Subscribe sets the reader of other nodes' news on a topic.
func (n *Node) Subscribe(topic Topic, read Reader) {
	if n == nil {
		return
	}
	n.news.mu.Lock()
	defer n.news.mu.Unlock()
	if n.news.readers == nil {
		n.news.readers = make(map[Topic]Reader)
	}
	n.news.readers[topic] = read
}

// tell sends what is published, until ctx ends. A notification is the sender's fence, and then items.
func (n *Node) tell(ctx context.Context) {
	const longest = 100 // of an item
	for {
		select {
		case <-n.news.wake:
		case <-ctx.Done():
			return
		}
		n.news.mu.Lock()
		items := slices.Collect(maps.Keys(n.news.unsent))
		n.news.unsent = nil
		n.news.mu.Unlock()
		for some := range slices.Chunk(items, store.MaxNotification/longest) {
			bounded, cancel := context.WithTimeout(ctx, n.cfg.Lease/beatsPerTerm)
			_ = n.lease.Notify(bounded, fmt.Sprint(n.Fence(), " ", strings.Join(some, " ")))
			cancel()
		}
		time.Sleep(newsPause)
	}
}

// listen passes news to its readers, until ctx ends.
func (n *Node) listen(ctx context.Context) {
	own := fmt.Sprint(n.Fence())
	heard := func(notification string) {
		sender, items, _ := strings.Cut(notification, " ")
		if sender == own {
			return
		}
		for item := range strings.FieldsSeq(items) {
			n.news.mu.Lock()
			read := n.news.readers[Topic(item[0])]
			n.news.mu.Unlock()
			if read != nil {
				read(ctx, item[1:])
			}
		}
	}
	_ = n.lease.Listen(ctx, heard)
	for range n.beats(ctx) {
		_ = n.lease.Listen(ctx, heard)
	}
}
