package chat

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/ident"
)

// A timing is how long a turn has taken.
type timing struct {
	began     time.Time
	firstText atomic.Int64 // time to the first text, as an offset from began
}

func (t *timing) note(data event.Data) {
	if _, ok := data.(event.TextDelta); ok && t.firstText.Load() == 0 {
		t.firstText.Store(int64(time.Since(t.began)))
	}
}

// report records a finished turn in the metrics, the tenant's usage and the server's log.
func (t *turn) report(finished event.TurnFinished) {
	var code string // A failure's message can quote the conversation, so only its code is logged.
	if finished.Error != nil {
		code = finished.Error.Code
	}
	took, firstText := time.Since(t.timing.began), time.Duration(t.timing.firstText.Load())
	t.cfg.Metrics.Turn(t.chat.CLI, string(finished.Status), code, firstText, took)
	t.meter.EndTurn(finished.Status == event.Failed, firstText)
	slog.Info("turn finished", "tenant", t.chat.Tenant, "chat", t.chat.ID, "turn", t.record.Number, "cli", t.chat.CLI,
		"status", finished.Status, "code", code, "took", took.Round(time.Millisecond), "request", ident.Request(t.ctx))
}
