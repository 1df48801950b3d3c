package limit

import (
	"context"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox"
)

// Without a cgroup, a sandbox is given only so many cores. One whose limit is a fraction, or that
// takes more cores, is also paused. That comes second, since a signal cuts some system calls short.

const (
	// maxPause bounds one pause. A checkpoint may be waiting.
	maxPause = time.Second
	// maxCredit is what a sandbox can save up. /proc gives times in steps, and those must not add up to a pause.
	maxCredit = 100 * time.Millisecond
)

// pinThread confines the calling thread, and so what it starts, to the next few of its cores.
func (k *Keeper) pinThread() {
	var own, few unix.CPUSet
	if k.watched.CPUs == 0 || unix.SchedGetaffinity(0, &own) != nil {
		return
	}
	var cores []int
	for core := 0; len(cores) < own.Count(); core++ {
		if own.IsSet(core) {
			cores = append(cores, core)
		}
	}
	n := uint64(math.Ceil(k.watched.CPUs))
	first := k.pinned.Add(n)
	for i := range n {
		few.Set(cores[(first+i)%uint64(len(cores))])
	}
	_ = unix.SchedSetaffinity(0, &few) // The pauses hold it anyway.
}

// throttle holds a sandbox still for as long as it has had more than its share of the CPU, until it ends.
func (g *Guard) throttle(box *sandbox.Sandbox) {
	var had, owed time.Duration
	last := time.Now()
	patrol(box.Done(), func(ended bool) time.Duration {
		if ended || !g.running() {
			return interval
		}
		now, total := time.Now(), max(had, g.tree.CPU())
		owed = max(-maxCredit, owed+time.Duration(float64(total-had)/g.keeper.watched.CPUs)-now.Sub(last))
		if had, last = total, now; owed < leastInterval {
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
