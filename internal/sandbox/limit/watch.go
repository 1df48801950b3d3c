package limit

import (
	"runtime"
	"time"

	"github.com/berth/berth/internal/sandbox/limit/cgroup"
)

// A limit that no cgroup holds is held by watching the sandbox's processes.
//
// Memory has no rlimit behind that. RLIMIT_AS and RLIMIT_DATA count what a process
// has mapped, and V8, the JVM and the sanitizers map far more than they use.

const (
	// How fast a sandbox is taken to use up each limit, a second.
	fastestMemory = 4e9
	fastestForks  = 2000

	// extraProcesses is how many past its limit a sandbox can start. The kernel tells nobody
	// when an rlimit refuses one, so it must be seen to be over, even when its starter has given up.
	extraProcesses = 16

	// idleFactor is how many times as long as a look took to wait for the next, within the interval.
	idleFactor = 20
)

// watched returns the limits that no cgroup holds.
func watched(l cgroup.Limits, unenforced map[cgroup.Controller]error) (w cgroup.Limits) {
	if unenforced[cgroup.Memory] != nil {
		w.Memory = l.Memory
	}
	if unenforced[cgroup.Processes] != nil {
		w.Processes = l.Processes
	}
	if unenforced[cgroup.CPU] != nil && l.CPUs < float64(runtime.NumCPU()) {
		w.CPUs = l.CPUs
	}
	return w
}

// MaxProcesses is the sandbox's [sandbox.Spec.MaxProcesses]. It keeps a fork bomb from getting far between two looks.
func (g *Guard) MaxProcesses() uint64 {
	if limit := g.keeper.watched.Processes; limit > 0 {
		return uint64(limit) + extraProcesses
	}
	return 0
}

// patrolUse stops a sandbox that has too much memory or too many processes. It returns how soon to look again.
func (g *Guard) patrolUse() time.Duration {
	limits, began, next := g.keeper.watched, time.Now(), interval
	if g.tree == nil || limits.Memory == 0 && limits.Processes == 0 || !g.running() {
		return next
	}
	tasks, memory := g.tree.Glance()
	if limits.Processes > 0 {
		if next = timeFor(int64(limits.Processes-tasks), fastestForks); tasks > limits.Processes {
			_ = g.trip(g.keeper.errProcesses())
			return interval
		}
	}
	if limits.Memory > 0 {
		// Pages change hands while they are counted, as processes fork and end, so one count may have them twice.
		for i := 0; i < 2 && memory > limits.Memory; i++ {
			memory = g.tree.Memory()
		}
		if next = min(next, timeFor(limits.Memory-memory, fastestMemory)); memory > limits.Memory {
			_ = g.trip(g.keeper.errMemory())
		}
	}
	took := time.Since(began)
	return max(next, min(idleFactor*took, interval), took)
}
