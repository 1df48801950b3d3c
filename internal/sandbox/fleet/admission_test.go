package fleet

import (
	"context"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fault"
	tb "github.com/berth/berth/internal/testbed"
)

func TestTheLongestIdleMakesRoom(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxLive = 2 }, func(r *rig) {
		ids := []string{r.create(), r.create(), r.create()}
		for _, i := range []int{0, 1, 0, 2} {
			r.lease(ids[i], Command).Release()
			time.Sleep(time.Second)
		}
		tb.Equal(t, "states", []state{r.stateOf(ids[0]), r.stateOf(ids[1]), r.stateOf(ids[2])}, []state{live, parked, live})
		tb.Equal(t, "a warm-up", r.ask(ids[1], WarmUp).outcome(), "busy")
		time.Sleep(r.IdleTime)
		tb.Equal(t, "after the idle time", []state{r.stateOf(ids[0]), r.stateOf(ids[2])}, []state{parked, parked})
	})
}

func TestAReportIsNoUse(t *testing.T) {
	for purpose, want := range map[Purpose]state{Report: parked, Preview: live} {
		inBubble(t, asItIs, func(r *rig) {
			id := r.create()
			r.lease(id, Command).Release()
			time.Sleep(r.IdleTime * 2 / 3)
			r.lease(id, purpose).Release()
			time.Sleep(r.IdleTime * 2 / 3)
			tb.Equal(t, "the state", r.stateOf(id), want)
		})
	}
}

func TestTheQueue(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxLive, c.MaxQueue = 1, 2 }, func(r *rig) {
		working, doomed := r.lease(r.create(), Command), r.create()
		first, deleted := r.ask(r.create(), Command), r.ask(doomed, Command)
		tb.Equal(t, "past the queue", r.ask(r.create(), Command).outcome(), "busy")
		tb.Check(t, r.Discard(r.ctx, doomed))
		tb.Equal(t, "one that is deleted as it waits", deleted.outcome(), "cancelled")

		second := r.ask(r.create(), Command)
		working.Release()
		tb.Equal(t, "in the order of arrival", []string{first.outcome(), second.outcome()}, []string{"granted", "waits"})
		time.Sleep(r.QueueTimeout)
		tb.Equal(t, "after the timeout", second.outcome(), "busy")

		last := r.ask(r.create(), Command)
		r.Close()
		tb.Equal(t, "at a close", last.outcome(), "shutting_down")
	})
}

func TestBriefWorkNeedsNoQueue(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxLive, c.MaxQueue = 1, 0 }, func(r *rig) {
		warm := r.lease(r.create(), WarmUp)
		context.AfterFunc(warm.Context(), warm.Release)
		turn := r.lease(r.create(), Turn)
		tb.Check(t, turn.Wake(r.ctx))
		tb.Equal(t, "beside a turn", r.ask(r.create(), Command).outcome(), "busy")
		_, err := r.StartBuild(r.ctx, r.base, "build")
		tb.Equal(t, "a build", fault.Code(err), "busy")

		turn.Finish()
		next := r.ask(r.create(), Command)
		tb.Equal(t, "beside its end", next.outcome(), "waits")
		turn.Release()
		tb.Equal(t, "after that", next.outcome(), "granted")
	})
}

func TestATenantMakesRoomAmongItsOwn(t *testing.T) {
	limited := func(c *Config) { c.TenantLive = func(context.Context) (int64, error) { return 1, nil } }
	inBubble(t, limited, func(r *rig) {
		first, second := r.create(), r.create()
		r.lease(first, Command).Release()
		working := r.lease(second, Command)
		tb.Equal(t, "the idle one", r.stateOf(first), parked)
		waiting := r.ask(first, Command)
		tb.Equal(t, "beside one at work", waiting.outcome(), "waits")
		tb.Equal(t, "another tenant's", r.askAs("b", "").outcome(), "granted")
		time.Sleep(r.QueueTimeout)
		tb.Equal(t, "after the timeout", waiting.outcome(), "sandbox_limit")
		waiting = r.ask(first, Command)
		working.Release()
		tb.Equal(t, "after that work", waiting.outcome(), "granted")
		tb.Check(t, tb.Must(r.StartBuild(r.ctx, r.base, "build"))(t).StopBuild())
	})
}

func TestDrainParksWhatIsIdle(t *testing.T) {
	inBubble(t, asItIs, func(r *rig) {
		idle, busy := r.create(), r.create()
		r.lease(idle, Command).Release()
		l := r.lease(busy, Command)
		r.Drain()
		time.Sleep(time.Second)
		tb.Equal(t, "states", []state{r.stateOf(idle), r.stateOf(busy)}, []state{parked, live})
		l.Release()
		time.Sleep(time.Second)
		tb.Equal(t, "after its work", r.stateOf(busy), parked)
	})
}
