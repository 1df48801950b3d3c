package eventlog_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

// newLog returns a log with one chat, and the turn that it may begin.
func newLog(ctx context.Context, t *testing.T) (*eventlog.Log, db.Turn) {
	database := tb.Must(db.Open(ctx, t.TempDir()+"/berth.db"))(t)
	t.Cleanup(func() { _ = database.Close() })
	c := db.Chat{ID: "c", SandboxID: "sbx", SnapshotID: "snap", Settings: []byte("{}")}
	tb.Check(t, database.CreateSnapshot(ctx, db.Snapshot{ID: c.SnapshotID, Kind: db.Base}))
	tb.Check(t, database.CreateSandbox(ctx, db.Sandbox{ID: c.SandboxID, Tenant: tenant.Operator, SnapshotID: c.SnapshotID}))
	tb.Check(t, database.CreateChat(ctx, &c, db.Snapshot{}))
	return eventlog.New(database, cluster.Single{}), db.Turn{ChatKey: c.Key, Number: 1, FirstSeq: 1}
}

// withWriter runs a test in a bubble on the first turn of a chat. failures gets what the writer reports.
func withWriter(t *testing.T, test func(_ *testing.T, _ *eventlog.Writer, failures <-chan error, finish func() []string)) {
	synctest.Test(t, func(t *testing.T) {
		ctx := tenant.With(t.Context(), tenant.Operator)
		log, turn := newLog(ctx, t)
		failures := make(chan error, 10)
		w := tb.Must(log.Begin(ctx, &turn, db.Snapshot{}, event.TurnStarted{}, func(err error) { failures <- err }))(t)
		defer w.Flush()

		followed := make(chan []string, 1)
		go func() {
			var types []string
			for e, err := range eventlog.Decode(log.FollowTurn(ctx, turn, 0)) {
				if err == nil {
					types = append(types, e.Data.Type())
					tb.Equal(t, "seq", e.Seq, int64(len(types)))
				}
			}
			followed <- types
		}()
		test(t, w, failures, func() []string {
			tb.Check(t, w.Finish(ctx, eventlog.Ending{Finished: event.TurnFinished{Status: event.Cancelled}}))
			return <-followed
		})
	})
}

func TestTheLogStaysWellFormed(t *testing.T) {
	withWriter(t, func(t *testing.T, w *eventlog.Writer, _ <-chan error, finish func() []string) {
		for _, data := range []event.Data{
			event.TextDelta{ID: "empty"}, event.ToolFinished{ID: "never begun"}, event.ToolOutput{ID: "never begun", Text: "a"},
			event.ToolStarted{ID: "a"}, event.ToolStarted{ID: "a"}, event.CallRequested{ID: "b", Input: []byte("{}")},
		} {
			w.Emit(data)
		}
		tb.Equal(t, "it waits", w.Waiting(), true)
		tb.Equal(t, "the log", finish(), []string{"turn.started", "tool.started", "call.requested", "call.answered", "tool.finished", "turn.finished"})
	})
}

func TestALoneEventIsNotDelayed(t *testing.T) {
	withWriter(t, func(t *testing.T, w *eventlog.Writer, _ <-chan error, finish func() []string) {
		began := time.Now()
		for range 20 {
			w.Emit(event.TextDelta{Text: "a"})
			tb.Check(t, w.Sync())
		}
		tb.Equal(t, "the time", time.Since(began), 0)
		for range 5000 {
			w.Emit(event.TextDelta{Text: strings.Repeat("a", 1000)})
		}
		tb.Equal(t, "events, after a burst too", len(finish()), 5022)
	})
}

func TestATurnEndsPastItsLimit(t *testing.T) {
	withWriter(t, func(t *testing.T, w *eventlog.Writer, failures <-chan error, finish func() []string) {
		tooMuch := errors.New("too much")
		w.Limit(500, tooMuch)
		w.Emit(event.ToolStarted{ID: "a"})
		w.Emit(event.ToolFinished{ID: "a", Output: strings.Repeat("a", 500)})
		w.Emit(event.TextDelta{Text: "a"})
		tb.Equal(t, "it is reported, once", errors.Is(<-failures, tooMuch) && errors.Is(w.Sync(), tooMuch) && len(failures) == 0, true)
		tb.Equal(t, "the log", finish(), []string{"turn.started", "tool.started", "tool.finished", "turn.finished"})
	})
}
