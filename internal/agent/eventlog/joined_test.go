package eventlog_test

import (
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func TestJoined(t *testing.T) {
	ctx := tenant.With(t.Context(), tenant.Operator)
	log, turn := newLog(ctx, t)
	w := tb.Must(log.Begin(ctx, &turn, db.Snapshot{}, event.TurnStarted{}, func(err error) { t.Error(err) }))(t)
	for _, data := range []event.Data{
		event.ReasoningDelta{ID: "a", Text: "1"}, event.ReasoningDelta{ID: "a", Text: "2"}, event.TextDelta{ID: "a", Text: "3"},
		event.TextDelta{ID: "cut", Text: "4"}, event.TextDelta{ID: "cut", Text: "5"}, event.BlockRetracted{ID: "cut"}, event.TextDelta{ID: "cut", Text: "6"},
	} {
		w.Emit(data)
	}
	tb.Check(t, w.Finish(ctx, eventlog.Ending{Finished: event.TurnFinished{Status: event.Completed}}))
	upTo := func(lastSeq int64) (list []event.Data) {
		for _, e := range tb.Must(log.Joined(ctx, []db.Turn{turn}, lastSeq))(t)[0][1:] {
			list = append(list, e.Data)
		}
		return list
	}
	thought, said := event.ReasoningDelta{ID: "a", Text: "12"}, event.TextDelta{ID: "a", Text: "3"}
	tb.Equal(t, "in mid-turn", upTo(6), []event.Data{thought, said, event.TextDelta{ID: "cut", Text: "45"}})
	tb.Equal(t, "at the end", upTo(9), []event.Data{thought, said, event.TextDelta{ID: "cut", Text: "6"}, event.TurnFinished{Status: event.Completed}})
}
