package chat

import (
	"context"
	"sync"

	"github.com/berth/berth/internal/storage/db"
)

// reservations give each waiting message to one user at a time: the turn that it is to begin, the turn that it is to join, or a
// client that withdraws it. They are safe for concurrent use.
type reservations struct {
	mu   sync.Mutex
	held map[messageKey]*reservation
}

type messageKey struct {
	chatKey string
	seq     int64
}

type reservation struct {
	yield func() // asks its holder to release it soon; nil if the CLI may already have the message
	ended chan struct{}
}

// try reserves a message, or else returns the reservation that it has.
func (r *reservations) try(m db.Message, yield func()) (release func(), other *reservation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := messageKey{m.ChatKey, m.Seq}
	if other := r.held[key]; other != nil {
		return nil, other
	}
	own := &reservation{yield, make(chan struct{})}
	r.held[key] = own
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.held, key)
		close(own.ended)
	}, nil
}

// takeAway reserves a message once its holder, if any, has yielded. If that cannot, the error is [db.ErrNotWaiting].
func (r *reservations) takeAway(ctx context.Context, m db.Message) (release func(), _ error) {
	for {
		release, other := r.try(m, func() {})
		if other == nil {
			return release, nil
		}
		if other.yield == nil {
			return nil, db.ErrNotWaiting
		}
		other.yield()
		select {
		case <-other.ended:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
