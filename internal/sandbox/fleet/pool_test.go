package fleet

import (
	"os"
	"testing"
	"time"

	tb "github.com/berth/berth/internal/testbed"
)

// take makes a sandbox of a kind, lets the pool settle, and reports whether it was a spare.
func (r *rig) take(key string, rare bool) bool {
	id := tb.Must(r.CreateWarm(r.ctx, Kind{Key: key, Snapshot: r.base, Rare: rare}))(r.t)
	tb.Must(r.DB.Sandbox(r.ctx, id))(r.t)
	wasLive := r.Peek(id) != nil
	tb.Check(r.t, r.Discard(r.ctx, id))
	time.Sleep(time.Minute)
	return wasLive
}

func (r *rig) ready() int {
	ready, _ := r.Spares()
	return ready
}

func TestAKindGetsASpareOnceItIsAskedFor(t *testing.T) {
	inBubble(t, func(c *Config) { c.PoolMemory = 1000 }, func(r *rig) {
		tb.Equal(t, "a common kind", []bool{r.take("a", false), r.take("a", false)}, []bool{false, true})
		tb.Equal(t, "a rare one", []bool{r.take("b", true), r.take("b", true), r.take("b", true)}, []bool{false, false, true})
		r.locked(func() {
			for instance := range r.running {
				r.dead[instance] = true
			}
		})
		tb.Equal(t, "once it has died, and after", []bool{r.take("a", false), r.take("a", false)}, []bool{false, true})
		time.Sleep(r.IdleTime)
		tb.Equal(t, "spares after the idle time", r.ready(), 0)
		tb.Equal(t, "directories", len(tb.Must(os.ReadDir(r.Dir))(t)), 0)
	})
}

func TestSparesKeepToTheirMemory(t *testing.T) {
	inBubble(t, func(c *Config) { c.PoolMemory = 250 }, func(r *rig) {
		for _, key := range []string{"a", "b", "c"} {
			r.take(key, false)
		}
		tb.Equal(t, "spares", r.ready(), 2)
		tb.Equal(t, "the latest kind, and the one used longest ago", []bool{r.take("c", false), r.take("a", false)}, []bool{true, false})
	})
	inBubble(t, func(c *Config) { c.PoolMemory = 50 }, func(r *rig) {
		tb.Equal(t, "a kind that is too large", []bool{r.take("a", false), r.take("a", false), r.take("a", false)}, []bool{false, false, false})
		tb.Equal(t, "its starts", r.starts, 1)
	})
}

func TestASpareGivesWayFirst(t *testing.T) {
	inBubble(t, func(c *Config) { c.PoolMemory, c.MaxLive = 1000, 2 }, func(r *rig) {
		idle := r.create()
		r.lease(idle, Command).Release()
		r.take("a", false)
		tb.Equal(t, "spares, and room", []int{r.ready(), r.Room()}, []int{1, 1})
		r.lease(r.create(), Command)
		tb.Equal(t, "spares", r.ready(), 0)
		tb.Equal(t, "the one that was idle for longer", r.stateOf(idle), live)
		r.take("a", false)
		tb.Equal(t, "spares when there is no room", r.ready(), 0)
	})
}
