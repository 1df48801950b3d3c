package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/storage/db"
)

// Shared is the store of one node of a cluster. A session is served by its chat's owner, and the database says which chat that is.
type Shared struct {
	local  Local
	db     *db.DB
	pubsub cluster.PubSub
}

// NewShared returns a store that learns of the pairs that other nodes move.
func NewShared(database *db.DB, pubsub cluster.PubSub) *Shared {
	s := &Shared{db: database, pubsub: pubsub}
	pubsub.Subscribe(cluster.PairMoved, func(ctx context.Context, hash string) {
		if pair, ok := s.local.inUse()[hash]; ok {
			_ = s.refresh(ctx, map[string]relay.Pair{hash: pair}) // Recheck tries again.
		}
	})
	return s
}

// Of implements [Store].
func (s *Shared) Of(ctx context.Context, chat Chat) (*Session, error) {
	session, err := s.local.Of(ctx, chat)
	if err != nil {
		return nil, err
	}
	return session, s.save(ctx, session.Pair, chat)
}

// Adopt implements [Store].
func (s *Shared) Adopt(ctx context.Context, pair relay.Pair, chat Chat) (*Session, error) {
	session, err := s.local.Adopt(ctx, pair, chat)
	if err != nil {
		return nil, err
	}
	defer s.pubsub.Publish(cluster.PairMoved, pair.Hash())
	return session, s.save(ctx, pair, chat)
}

func (s *Shared) save(ctx context.Context, pair relay.Pair, chat Chat) error {
	saved, err := s.db.SaveRelaySession(ctx, pair.Hash(), chat.Key, chat.Issuer, time.Now().Add(Lifetime))
	if err == nil && !saved {
		return relay.ErrWrongToken
	}
	return err
}

// Open implements [Store].
func (s *Shared) Open(ctx context.Context, pair relay.Pair) (*Session, error) {
	stored, err := s.db.UseRelaySessions(ctx, []string{pair.Hash()}, Lifetime)
	if err != nil || stored == nil {
		return nil, cmp.Or(err, error(relay.ErrUnauthorized))
	}
	return s.local.Adopt(ctx, pair, chatOf(stored[0]))
}

// Recheck renews, in the database, the sessions that are in use here, and moves each to the chat to which it is now bound.
func (s *Shared) Recheck(ctx context.Context) error { return s.refresh(ctx, s.local.inUse()) }

func (s *Shared) refresh(ctx context.Context, pairs map[string]relay.Pair) error {
	if len(pairs) == 0 {
		return nil
	}
	stored, err := s.db.UseRelaySessions(ctx, slices.Collect(maps.Keys(pairs)), Lifetime)
	for _, row := range stored {
		_, _ = s.local.Adopt(ctx, pairs[row.Hash], chatOf(row)) // This cannot fail: the pair is already in use here.
	}
	return err
}

func chatOf(row db.RelaySession) Chat {
	return Chat{Tenant: row.Tenant, ID: row.ChatID, Key: row.ChatKey, Issuer: row.Issuer}
}
