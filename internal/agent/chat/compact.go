package chat

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/storage/db"
)

// Compact starts a turn in which the CLI puts a summary in place of its history. As a turn, it is limited, counted,
// cancelled, saved and undone like any other. m has no text.
func (s *Service) Compact(ctx context.Context, c Chat, m Message) (db.Turn, error) {
	switch {
	case !s.clis.Driver(c.CLI).Info().Has(driver.Compaction):
		return db.Turn{}, fault.Invalid.New("compact_unsupported", "The CLI %s lacks the feature %q: it cannot compact on demand.", c.CLI, driver.Compaction)
	case !c.Running && (c.Head == 0 || c.Session == "" || c.Remembered == 0):
		return db.Turn{}, fault.Conflict.New("nothing_to_compact", "The chat has no conversation to compact.")
	}
	m.compact = true
	return s.Send(ctx, c, m)
}

// compact is the whole work of such a turn. No message joins it, and it has no [remedy].
func (t *turn) compact(ctx context.Context, permit *gateway.Permit, emit func(event.Data)) (err error) {
	t.announce()
	t.prompt = driver.Prompt{Compact: true}
	t.result, err = t.attempt(ctx, permit, "", emit)
	// The turns that the session lacked are not in its summary, so the next message must still bring their recap.
	t.result.Remembered = t.result.Remembered && t.chat.Remembered == t.record.Parent
	return err
}
