package chat

import (
	"cmp"
	"context"
	"net/http"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// checkAccount loads the tenant's model keys. It refuses the turn if there is no key, a token limit is reached, or storage is unavailable.
func (t *turn) checkAccount(ctx context.Context) (err error) {
	if t.keys, err = t.cfg.Accounts.ModelKeys(ctx); err != nil {
		return err
	}
	if provider := t.driver.Info().Provider; t.keys[provider] == "" && t.message.Keys[provider] == "" {
		err = t.cfg.Gateway.CheckKey(provider)
	}
	return cmp.Or(err, t.cfg.Accounts.CheckTokens(ctx, t.chat.Key), t.cfg.CheckStorage(ctx))
}

// grant returns the model access that the gateway gives the sandbox during this turn.
func (t *turn) grant(emit func(event.Data), progress func()) model.Grant {
	ctx, provider := context.WithoutCancel(t.ctx), t.driver.Info().Provider
	return model.Grant{
		Provider: provider, OwnKey: t.keys[provider], Key: t.message.Keys[provider], RetryTime: t.cfg.RetryTime,
		Admit:    func() error { return t.cfg.Accounts.CheckTokens(ctx, t.chat.Key) },
		Spent:    func(used model.Tokens) { t.cfg.Accounts.AddTokens(ctx, t.chat.Key, provider, used) },
		Notice:   func(text string) { emit(event.Notice{Level: event.Warning, Text: text}) },
		Progress: progress,
	}
}

// callHandler serves the tool requests that come from the sandbox through the gateway: those for berth's own tools, and calls to the client.
func (t *turn) callHandler() http.Handler {
	c := t.chat // The turn goes on changing its own.
	mux := http.NewServeMux()
	mux.Handle(sandbox.OwnToolsPath, t.ownTools(c))
	mux.Handle("/", c.Settings.Tools.Handler(t.ownPair, func(ctx context.Context, q call.Question) (event.CallAnswered, error) {
		return t.Ask(ctx, c, q)
	}))
	return mux
}

// ownPair returns the credentials with which this turn's CLI, and no other, can dispatch to berth's built-in relay.
func (t *turn) ownPair() relay.Pair {
	if cli := t.cli.Load(); cli != nil {
		return cli.pair
	}
	return relay.Pair{}
}
