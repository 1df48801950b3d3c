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

// checkAccount returns where a turn's model calls would go. It refuses the turn if there is no provider or key, a limit is reached, or storage is unavailable.
func (s *Service) checkAccount(ctx context.Context, c Chat, given model.Keys) (modelAccess, error) {
	models, err := s.modelAccess(ctx, c, given)
	return models, cmp.Or(err, s.cfg.Accounts.CheckTurn(ctx, c.payer(), models.target.Model), s.cfg.CheckStorage(ctx))
}

// grant returns the model access that the gateway gives the sandbox during this turn.
func (t *turn) grant(emit func(event.Data), progress func()) model.Grant {
	return model.Grant{
		API: t.driver.Info().API, Provider: t.models.provider, Caller: t.models.caller, RetryTime: t.cfg.RetryTime,
		Admit: func(call model.Record) error {
			if t.suspended.Load() {
				return errCancelled
			}
			if cli := t.cli.Load(); cli != nil {
				cli.worked.Store(true)
			}
			t.modelCalls.Add(1)
			t.deliver()
			return t.meter.Admit(call)
		},
		Running:  t.meter.Running,
		Ended:    t.meter.Ended,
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
