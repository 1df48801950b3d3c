package chat

import (
	"context"
	"log/slog"

	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tracing"
	"github.com/berth/berth/internal/storage/db"
)

// exportTrace sends the trace of a turn whose end is stored, if it has one. The caller's lease keeps the chat from being deleted.
func (s *Service) exportTrace(ctx context.Context, c Chat, record db.Turn, end eventlog.Ending) {
	if s.cfg.Tracer == nil {
		return
	}
	record.Timeline = end.Outcome.Timeline
	notes := notesOf(record)
	if notes.Trace.ID == "" {
		return
	}
	turn := tracing.Turn{
		Trace: notes.Trace, Spender: c.Spender(), Tenant: c.Tenant, CLI: c.CLI, Model: c.Settings.Model,
		Number: record.Number, Finished: end.Finished, API: s.clis.Driver(c.CLI).Info().API.ID, Providers: s.cfg.Gateway.Providers(),
	}
	var err error
	turn.Timeline, turn.Calls, err = s.readTimeline(ctx, record, notes)
	if err == nil && s.cfg.Tracer.WantsContent() {
		turn.Content, err = tracing.ReadContent(eventlog.Decode(s.log.Read(ctx, c.Key, record.FirstSeq-1)), turn.Timeline.Spans)
	}
	if err != nil {
		slog.Warn("cannot read a turn for its trace", "chat", c.ID, "turn", record.Number, "error", err)
		return
	}
	s.cfg.Tracer.Export(turn)
}
