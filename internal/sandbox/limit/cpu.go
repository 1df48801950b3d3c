package limit

import (
	"context"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/base/ps"
	"github.com/berth/berth/internal/sandbox"
)

// Without a cgroup, the CPU limit is enforced by pinning the sandbox to that many cores. If the limit is fractional, or
// the sandbox widens its affinity, it is also paused. Pausing is the fallback because signals interrupt some system calls.

const (
	// maxPause bounds one pause. A checkpoint may be waiting.
	maxPause = time.Second
	// maxCredit is how much unused CPU time a sandbox can bank. /proc reports times in ticks, and rounding must not cause a pause.
	maxCredit = 100 * time.Millisecond
)

// pinThread restricts the calling thread, and so its children, to as many cores as the limit allows, chosen round-robin.
func (g *Guard) pinThread() {
	var own, few unix.CPUSet
	if g.watched.CPUs == 0 || unix.SchedGetaffinity(0, &own) != nil {
		return
	}
	var cores []int
	for core := 0; len(cores) < own.Count(); core++ {
		if own.IsSet(core) {
			cores = append(cores, core)
		}
	}
	n := uint64(math.Ceil(g.watched.CPUs))
	first := g.manager.pinned.Add(n)
	for i := range n {
		few.Set(cores[(first+i)%uint64(len(cores))])
	}
	_ = unix.SchedSetaffinity(0, &few) // If this fails, throttle still enforces the limit.
}

// CPUTime returns how much the processes of a running sandbox have used, those that have ended included.
func (g *Guard) CPUTime() (_ time.Duration, ok bool) {
	used := ps.NewTree(g.root.Pid).CPU()
	return used, g.running()
}

// throttle pauses a sandbox whenever it has used more than its share of the CPU. It returns when the sandbox ends.
func (g *Guard) throttle(box *sandbox.Sandbox) {
	var had, owed time.Duration
	last := time.Now()
	poll(box.Done(), func(ended bool) time.Duration {
		if ended || !g.running() {
			return interval
		}
		now, total := time.Now(), max(had, g.tree.CPU())
		owed = max(-maxCredit, owed+time.Duration(float64(total-had)/g.watched.CPUs)-now.Sub(last))
		if had, last = total, now; owed < minInterval {
			return interval
		}
		thaw := box.Freeze(context.Background())
		defer thaw()
		select {
		case <-time.After(min(owed, maxPause)):
		case <-box.Done():
		}
		return interval / 5
	})
}
