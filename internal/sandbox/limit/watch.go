package limit

import (
	"runtime"
	"time"

	"github.com/berth/berth/internal/sandbox/limit/cgroup"
)

// A limit that no cgroup enforces is enforced by polling the sandbox's processes.
//
// Memory has no rlimit as a backstop: RLIMIT_AS and RLIMIT_DATA count mapped memory, and V8, the JVM and the sanitizers map far more than they use.

const (
	// The highest expected rates of growth, per second.
	fastestMemory = 4e9
	fastestForks  = 2000

	// extraProcesses is how far RLIMIT_NPROC is above the limit. The kernel does not report a refused fork, so a poll must
	// be able to see the sandbox over its limit even after the forking process has given up.
	extraProcesses = 16

	// idleFactor is the least ratio of the delay between polls to a poll's duration, up to interval.
	idleFactor = 20
)

// watched returns the limits that no cgroup enforces.
func watched(l cgroup.Limits, group *cgroup.Group) (w cgroup.Limits) {
	if !group.Enforces(cgroup.Memory) {
		w.Memory = l.Memory
	}
	if !group.Enforces(cgroup.Processes) {
		w.Processes = l.Processes
	}
	if !group.Enforces(cgroup.CPU) && l.CPUs < float64(runtime.NumCPU()) {
		w.CPUs = l.CPUs
	}
	return w
}

// MaxProcesses is the sandbox's [sandbox.Spec.MaxProcesses]. It contains a fork bomb between two polls.
func (g *Guard) MaxProcesses() uint64 {
	if limit := g.watched.Processes; limit > 0 {
		return uint64(limit) + extraProcesses
	}
	return 0
}

// pollUsage stops a sandbox that has too much memory or too many processes. It returns the delay until the next poll.
func (g *Guard) pollUsage() time.Duration {
	limits, began, next := g.watched, time.Now(), interval
	if g.tree == nil || limits.Memory == 0 && limits.Processes == 0 || !g.running() {
		return next
	}
	tasks, memory := g.tree.Estimate()
	if limits.Processes > 0 {
		if next = timeFor(int64(limits.Processes-tasks), fastestForks); tasks > limits.Processes {
			_ = g.trip(g.manager.errProcesses())
			return interval
		}
	}
	if limits.Memory > 0 {
		// Measure twice: as processes fork and exit, a single pass may count a page more than once.
		for i := 0; i < 2 && memory > limits.Memory; i++ {
			memory = g.tree.Memory()
		}
		if next = min(next, timeFor(limits.Memory-memory, fastestMemory)); memory > limits.Memory {
			_ = g.trip(g.errMemory())
		}
	}
	took := time.Since(began)
	return max(next, min(idleFactor*took, interval), took)
}
