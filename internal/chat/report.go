package chat

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/berth/berth/event"
)

// A tally times a turn.
type tally struct {
	began     time.Time
	firstText atomic.Int64 // since began
}

func (t *tally) note(data event.Data) {
	if _, ok := data.(event.TextDelta); ok && t.firstText.Load() == 0 {
		t.firstText.Store(int64(time.Since(t.began)))
	}
}

// report tells the operator of a turn that has ended.
func (t *turn) report(finished event.TurnFinished) {

	// A failure's message can quote the conversation, so only its code is logged.
	attrs := []any{"chat", t.chat.ID, "turn", t.record.Number, "cli", t.chat.CLI, "status", finished.Status, "took", time.Since(t.tally.began).Round(time.Millisecond)}
	if finished.Error != nil {
		attrs = append(attrs, "code", finished.Error.Code)
	}
	slog.Info("turn finished", attrs...)
}
