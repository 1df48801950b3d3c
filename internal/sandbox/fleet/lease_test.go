package fleet

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func asItIs(*Config) {}

var errLong = errors.New("long")

func TestWhatMayOverlap(t *testing.T) {
	for _, c := range []struct {
		held, asked Purpose
		refusing    bool
		want        string
		cancelled   bool
	}{
		{held: Turn, asked: Turn, want: "waits"},
		{held: Turn, asked: Turn, refusing: true, want: "long"},
		{held: Turn, asked: Rewind, refusing: true, want: "long"},
		{held: Turn, asked: Report, refusing: true, want: "waits"},
		{held: Turn, asked: Stop, refusing: true, want: "waits", cancelled: true},
		{held: Turn, asked: Command, refusing: true, want: "granted"},
		{held: Turn, asked: Transfer, refusing: true, want: "granted"},
		{held: Turn, asked: WarmUp, want: "in use"},
		{held: Turn, asked: Preview, want: "granted"},
		{held: Rewind, asked: Turn, want: "waits"},
		{held: Stop, asked: Turn, want: "waits"},
		{held: WarmUp, asked: Turn, want: "waits", cancelled: true},
		{held: WarmUp, asked: Command, want: "waits", cancelled: true},
		{held: WarmUp, asked: Transfer, want: "granted"},
		{held: WarmUp, asked: Expire, want: "granted"},
		{held: Command, asked: Rewind, want: "granted"},
		{held: Command, asked: Preview, want: "granted"},
		{held: Command, asked: Expire, want: "in use"},
		{held: Manage, asked: Delete, want: "granted"},
		{held: Command, asked: Delete, want: "granted", cancelled: true},
		{held: Manage, asked: Manage, want: "waits"},
		{held: Manage, asked: Stop, want: "granted"},
	} {
		inBubble(t, asItIs, func(r *rig) {
			id := r.create()
			held := r.lease(id, c.held)
			if c.refusing {
				held.Refuse(errLong)
			}
			asked, what := r.ask(id, c.asked), fmt.Sprintf("%+v", c)
			tb.Equal(r.t, what, asked.outcome(), c.want)
			tb.Equal(r.t, what+" cancels", held.Context().Err() != nil, c.cancelled)
			if held.Release(); c.want == "waits" {
				tb.Equal(r.t, what+" after the release", asked.outcome(), "granted")
			}
		})
	}
}

func TestAFinishingTurnIsWaitedForUnlessItIsStuck(t *testing.T) {
	inBubble(t, asItIs, func(r *rig) {
		id := r.create()
		turn := r.lease(id, Turn)
		turn.Refuse(errLong)
		turn.Finish()
		next, report := r.ask(id, Turn), r.ask(id, Report)
		tb.Equal(t, "the next turn", next.outcome(), "waits")
		turn.Refuse(fault.Unavailable.New("disk_full", "The disk is full."))
		tb.Equal(t, "once it is stuck", []string{next.outcome(), report.outcome()}, []string{"disk_full", "disk_full"})
	})
}

func TestTakeOverLetsNobodyIn(t *testing.T) {
	inBubble(t, asItIs, func(r *rig) {
		id := r.create()
		turn, mine := r.lease(id, Turn), r.lease(id, Transfer)
		third := r.ask(id, Turn)
		turn.Refuse(errLong)
		tb.Equal(t, "a third, while the turn runs", third.outcome(), "long")
		report := r.ask(id, Report)
		context.AfterFunc(turn.Context(), turn.Release)
		tb.Check(t, mine.TakeOver(r.ctx, turn))
		tb.Equal(t, "one that was waiting", report.outcome(), "waits")
		mine.Release()
		tb.Equal(t, "and then", report.outcome(), "granted")
	})
}

func TestAStopCancelsTheTurnThatTakesOver(t *testing.T) {
	inBubble(t, asItIs, func(r *rig) {
		id := r.create()
		turn, mine := r.lease(id, Turn), r.lease(id, Transfer)
		stop := r.ask(id, Stop)
		tb.Equal(t, "the error", fault.Code(mine.TakeOver(r.ctx, turn)), "cancelled")
		turn.Release()
		mine.Release()
		tb.Equal(t, "the stop", stop.outcome(), "granted")
	})
}

func TestAnEarlyResidentLastsUntilSomethingWrites(t *testing.T) {
	for purpose, closes := range map[Purpose]int{Transfer: 0, Preview: 0, KeepAlive: 0, Command: 1} {
		inBubble(t, asItIs, func(r *rig) {
			id, early := r.create(), new(resident)
			warm := r.lease(id, WarmUp)
			warm.SetResident(early)
			warm.Release()
			r.lease(id, purpose).Release()
			tb.Equal(t, fmt.Sprint("closed by ", purpose), early.closed, closes)

			turn, steps := r.lease(id, Turn), r.steps
			tb.Check(t, turn.Wake(r.ctx))
			tb.Check(t, turn.Baseline(r.ctx, func() {}, func(_ db.Snapshot, err error) error { return err }))
			tb.Equal(t, "the turn's start is saved", r.steps > steps, closes > 0)
			if turn.Resident() != nil {
				r.lease(id, Command).Release()
				tb.Equal(t, "closed once a turn has had it", early.closed, 0)
			}
		})
	}
}

func TestAFailedSaveIsTriedUntilItWorks(t *testing.T) {
	inBubble(t, asItIs, func(r *rig) {
		id := r.create()
		l := r.lease(id, Command)
		tb.Check(t, r.write(l, "work"))
		l.Release()
		r.locked(func() { r.fails = func(int) bool { return true } })
		time.Sleep(r.IdleTime + time.Hour + time.Second/2)
		tb.Equal(t, "its state", r.stateOf(id), unsaved)
		live, _ := r.Count()
		tb.Equal(t, "places taken", live, 0)

		rewind := r.lease(id, Rewind)
		err := rewind.Replace(r.ctx, Replacement{Record: func(db.Snapshot) error { return errors.New("it has gone on") }})
		tb.Equal(t, "a rewind", fault.Code(err), "unsaved_files")
		rewind.Release()

		r.locked(func() { r.fails = func(int) bool { return false } })
		time.Sleep(2 * lastRetry)
		tb.Equal(t, "its state at last", r.stateOf(id), parked)
		tb.Equal(t, "its head has the file", r.has(tb.Must(r.Head(r.ctx, id))(t), "work"), true)
	})
}

func TestADeadSandboxStartsAgainInItsPlace(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxLive = 1 }, func(r *rig) {
		id := r.create()
		first := r.lease(id, KeepAlive)
		other := r.ask(r.create(), Command)
		r.locked(func() { r.dead[first.Instance] = true })
		tb.Equal(t, "it is another instance", r.lease(id, Command).Instance != first.Instance, true)
		tb.Equal(t, "one that was in the queue", other.outcome(), "waits")
	})
}
