package chat

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/call"
	"github.com/berth/berth/internal/gateway"
)

// grant is what the turn lets its sandbox do at the gateway.
func (t *turn) grant(emit func(event.Data), progress func()) gateway.Grant {
	return gateway.Grant{
		Provider: t.driver.Info().Provider,
		Key:      t.message.Keys[t.driver.Info().Provider],
		Notice:   func(text string) { emit(event.Notice{Level: event.Warning, Text: text}) },
		Progress: progress,
		Calls: t.chat.Settings.Tools.Handler(t.live.Link.Pair, func(ctx context.Context, q call.Question) (event.CallAnswered, error) {
			return t.Ask(ctx, t.chat, q)
		}),
	}
}
