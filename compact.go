package berth

import (
	"context"
	"crypto/rand"
	"iter"

	"github.com/berth/berth/event"
)

// CompactOptions are seldom needed.
type CompactOptions struct {
	// The pair of a relay session, as in a [Message].
	RelaySessionID string `json:"relay_session_id,omitempty"`
	RelayToken     string `json:"relay_token,omitempty"`
}

// Compact has the CLI put a summary in place of the conversation so far, and yields the events of that as [Chat.Send]
// does. It is a turn with no message. A CLI that lacks compaction refuses it with the code compact_unsupported.
func (c *Chat) Compact(ctx context.Context, opts CompactOptions) iter.Seq2[event.Event, error] {
	return c.startTurn(ctx, "/compact", opts, rand.Text())
}
