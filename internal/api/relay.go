package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

// In a cluster, a relay session is served by its chat's owner, and the database says which chat that is.

// Pair returns the pair that a caller has given, if any.
func Pair(sessionID, token string) relay.Pair {
	return relay.Pair{SessionID: strings.TrimSpace(sessionID), Token: strings.TrimSpace(token)}
}

// RelaySession returns the session by which a page reaches a chat through
// berth's own relay: that of the caller's pair, or with none the chat's own. It
// is nil if the chat does not use that relay.
func (b Backend) RelaySession(ctx context.Context, c chat.Chat, pair relay.Pair) (*relay.Session, error) {
	err := c.Settings.Tools.CheckPair(pair)
	switch name := (relay.Chat{Tenant: c.Tenant, ID: c.ID, Key: c.Key, Issuer: b.relayIssuer(CallerOf(ctx).Issuer)}); {
	case err != nil || !c.Settings.Tools.OwnRelay(c.Settings.Env):
		return nil, err
	case pair == (relay.Pair{}):
		session := b.Relay.Of(name)
		return session, b.saveRelay(ctx, session.Pair, name)
	case c.Running: // The turn will be refused, and must leave the pair where it is.
		return nil, nil
	default:
		session, err := b.Relay.Adopt(pair, name)
		if err == nil {
			err = b.saveRelay(ctx, pair, name)
			b.Node.Publish(cluster.PairMoved, pair.Hash())
		}
		return session, err
	}
}

// relayIssuer is signed, so that it no longer matches once the admin key has changed.
func (b Backend) relayIssuer(i account.Issuer) string {
	return i.String() + "." + b.Secrets.sign(i, "relay", i.String())
}

func (b Backend) saveRelay(ctx context.Context, pair relay.Pair, c relay.Chat) error {
	if b.Node == nil {
		return nil
	}
	saved, err := b.DB.SaveRelaySession(ctx, pair.Hash(), c.Key, c.Issuer, time.Now().Add(relay.Lifetime))
	if err == nil && !saved {
		return relay.ErrWrongToken
	}
	return err
}

// TakePair is [Backend.RelaySession] for a dialect that announces no session.
func (b Backend) TakePair(ctx context.Context, c chat.Chat, pair relay.Pair) error {
	switch err := c.Settings.Tools.CheckPair(pair); {
	case err != nil || pair == (relay.Pair{}):
		return err
	case CallerOf(ctx).ChatKey != "" && c.Settings.Tools.OwnRelay(c.Settings.Env): // The session would outlive the token.
		return ErrNotForTokens
	}
	_, err := b.RelaySession(ctx, c, pair)
	return err
}

// UseRelay calls use with the session of a pair, which it renews, and with a context that ends when the session's issuer does.
func (b Backend) UseRelay(ctx context.Context, pair relay.Pair, use func(context.Context, *relay.Session) error) error {
	session, err := b.openRelay(ctx, pair)
	if err != nil {
		return err
	}
	signed := session.Chat().Issuer
	name, _, _ := strings.Cut(signed, ".")
	issuer := account.ParseIssuer(name)
	if signed != b.relayIssuer(issuer) {
		return relay.ErrUnauthorized
	}
	ctx, leave, err := b.Accounts.Enter(ctx, issuer, "")
	if fault.Unauthorized.Is(err) {
		return relay.ErrUnauthorized
	}
	if err != nil {
		return err
	}
	defer leave()
	return use(ctx, session)
}

func (b Backend) openRelay(ctx context.Context, pair relay.Pair) (*relay.Session, error) {
	if b.Node == nil {
		return b.Relay.Open(pair)
	}
	stored, err := b.DB.UseRelaySessions(ctx, []string{pair.Hash()}, relay.Lifetime)
	if err != nil || stored == nil {
		return nil, cmp.Or(err, error(relay.ErrUnauthorized))
	}
	name := chatOfRelay(stored[0])
	c, err := b.Chats.Get(tenant.With(ctx, name.Tenant), name.ID)
	if err == nil {
		_, err = b.own(ctx, c.SandboxID)
	}
	if err != nil {
		return nil, err
	}
	return b.Relay.Adopt(pair, name)
}

func chatOfRelay(s store.RelaySession) relay.Chat {
	return relay.Chat{Tenant: s.Tenant, ID: s.ChatID, Key: s.ChatKey, Issuer: s.Issuer}
}

// RecheckRelay keeps the sessions that are in use here from expiring for other
// nodes, and moves each to the chat that it opens now. With a hash, it does so for that one alone.
func (b Backend) RecheckRelay(ctx context.Context, only string) error {
	held := b.Relay.Held()
	maps.DeleteFunc(held, func(hash string, _ relay.Pair) bool { return only != "" && hash != only })
	if len(held) == 0 {
		return nil
	}
	stored, err := b.DB.UseRelaySessions(ctx, slices.Collect(maps.Keys(held)), relay.Lifetime)
	for _, s := range stored {
		_, _ = b.Relay.Adopt(held[s.Hash], chatOfRelay(s)) // It has this pair already.
	}
	return err
}
