package api

import (
	"context"
	"strings"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/agent/tools/session"
	"github.com/berth/berth/internal/base/fault"
)

// Pair returns the pair that a caller has given, if any.
func Pair(sessionID, token string) relay.Pair {
	return relay.Pair{SessionID: strings.TrimSpace(sessionID), Token: strings.TrimSpace(token)}
}

// Relay ties the relay's sessions to the callers who open them, so that each ends with its caller's key or sign-in.
type Relay struct {
	Auth
	Sessions session.Store
}

// Session returns the session through which a page reaches a chat on the built-in relay: that of pair, or the
// chat's own if pair is zero. It is nil if the chat does not use that relay.
func (r Relay) Session(ctx context.Context, c chat.Chat, pair relay.Pair) (*session.Session, error) {
	err := c.Settings.Tools.CheckPair(pair)
	switch name := (session.Chat{Tenant: c.Tenant, ID: c.ID, Key: c.Key, Issuer: r.signed(CallerOf(ctx).Issuer)}); {
	case err != nil || !c.Settings.Tools.OwnRelay(c.Settings.Env):
		return nil, err
	case pair == (relay.Pair{}):
		return r.Sessions.Of(ctx, name)
	case c.Running: // The turn will be refused, so do not rebind the pair.
		return nil, nil
	default:
		return r.Sessions.Adopt(ctx, pair, name)
	}
}

// signed returns an issuer's name in a form that no longer matches once the admin key has changed.
func (r Relay) signed(i account.Issuer) string {
	return i.String() + "." + r.Secrets.sign(i, "relay", i.String())
}

// BindPair is [Relay.Session] for a dialect that does not send the session to its client.
func (r Relay) BindPair(ctx context.Context, c chat.Chat, pair relay.Pair) error {
	switch err := c.Settings.Tools.CheckPair(pair); {
	case err != nil || pair == (relay.Pair{}):
		return err
	case CallerOf(ctx).ChatKey != "" && c.Settings.Tools.OwnRelay(c.Settings.Env): // The session would outlive the token.
		return ErrNotForTokens
	}
	_, err := r.Session(ctx, c, pair)
	return err
}

// Use calls use with the session of a pair, which it renews, and with a context that ends when the session's issuer does.
func (r Relay) Use(ctx context.Context, pair relay.Pair, use func(context.Context, *session.Session) error) error {
	opened, err := r.Sessions.Open(ctx, pair)
	if err != nil {
		return err
	}
	signed := opened.Chat().Issuer
	name, _, _ := strings.Cut(signed, ".")
	issuer := account.ParseIssuer(name)
	if signed != r.signed(issuer) {
		return relay.ErrUnauthorized
	}
	ctx, leave, err := r.Accounts.Enter(ctx, issuer, "")
	if fault.Unauthorized.Is(err) {
		return relay.ErrUnauthorized
	}
	if err != nil {
		return err
	}
	defer leave()
	return use(ctx, opened)
}
