package chat

import (
	"cmp"
	"context"
	"net/http"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// checkAccount finds the turn's model key, and refuses a turn that could not call the model, or be saved.
func (t *turn) checkAccount(ctx context.Context) (err error) {
	if t.keys, err = t.cfg.Accounts.ModelKeys(ctx); err != nil {
		return err
	}
	if provider := t.driver.Info().Provider; t.keys[provider] == "" && t.message.Keys[provider] == "" {
		err = t.cfg.Gateway.CheckKey(provider)
	}
	return cmp.Or(err, t.cfg.Accounts.CheckTokens(ctx, t.chat.Key), t.cfg.CheckStorage(ctx))
}

// grant is what the turn lets its sandbox do at the gateway.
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

// callHandler turns the uses of the chat's tools, which come through the gateway, into calls.
func (t *turn) callHandler() http.Handler {
	return t.chat.Settings.Tools.Handler(t.ownPair, func(ctx context.Context, q call.Question) (event.CallAnswered, error) {
		return t.Ask(ctx, t.chat, q)
	})
}

// ownPair returns what lets the turn's CLI, and nothing in another sandbox, dispatch to berth's own relay.
func (t *turn) ownPair() relay.Pair {
	if cli := t.cli.Load(); cli != nil {
		return cli.pair
	}
	return relay.Pair{}
}
