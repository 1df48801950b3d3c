package limit

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/base/ps"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/limit/cgroup"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/du"
)

// A guard polls its sandbox at each interval, and more often when the sandbox is close to a limit.
const (
	interval    = 250 * time.Millisecond
	minInterval = 10 * time.Millisecond
)

// timeFor returns the delay until the next poll, for a sandbox that could use up amount at rate per second.
func timeFor(amount int64, rate float64) time.Duration {
	return max(minInterval, time.Duration(min(float64(amount)/rate, interval.Seconds())*float64(time.Second)))
}

// A Guard enforces the limits on one live sandbox. After [Guard.Watch] it is safe for concurrent use.
type Guard struct {
	manager  *Manager
	limits   cgroup.Limits
	watched  cgroup.Limits // those that its group does not enforce
	group    *cgroup.Group
	root     *os.Process
	tree     *ps.Tree // nil if cgroups enforce every limit
	stop     func()
	watching sync.WaitGroup

	mu     sync.Mutex // held while the sandbox is stopped
	breach error

	disk meter
}

// Guard returns the guard for a sandbox that is about to start in dir, with perhaps some limits of its own.
func (m *Manager) Guard(dir string, own db.Resources) (*Guard, error) {
	limits := m.limitsOf(own)
	group, err := m.cgroups.New(limits)
	if err != nil {
		return nil, err
	}
	used, _ := du.Used(filepath.Dir(dir)) // On error the estimate is only too high.
	m.disk().Refill()
	return &Guard{
		manager: m, limits: limits, watched: watched(limits, group), group: group, stop: func() {},
		disk: meter{
			dir: dir, ceiling: max(m.cfg.Disk, readCeiling(dir)), filesystem: used, shortage: newShortage(m.disk(), dir),
			restUntil: time.Now().Add(interval / 2), // A walk would slow its start.
		},
	}, nil
}

// Launch is the sandbox's [sandbox.Spec.Launch].
func (g *Guard) Launch(cmd *exec.Cmd) error {
	g.pinThread()
	err := g.group.Start(cmd)
	g.root = cmd.Process
	return err
}

// running reports whether g.root's id still stands for the sandbox's first process.
func (g *Guard) running() bool { return g.root != nil && g.root.Signal(syscall.Signal(0)) == nil }

// Watch polls a newly started sandbox until it ends. On a breach it closes the sandbox, and then calls stopped.
func (g *Guard) Watch(box *sandbox.Sandbox, stopped func()) {
	g.stop = func() { _ = box.Close() } // The sandbox's owner gets the same error from its own Close.
	if g.watched != (cgroup.Limits{}) {
		g.tree = ps.NewTree(g.root.Pid)
	}
	g.watching.Go(func() {
		var others sync.WaitGroup // separate goroutines, since a disk walk can take long
		if g.tree != nil {
			others.Go(func() { poll(box.Done(), func(bool) time.Duration { return g.pollUsage() }) })
		}
		if g.watched.CPUs > 0 {
			others.Go(func() { g.throttle(box) })
		}
		poll(box.Done(), func(last bool) time.Duration {
			_ = g.pollCgroup()
			g.pollDisk(last)
			return g.pollFreeSpace()
		})
		if others.Wait(); g.Breach() != nil {
			stopped()
		}
	})
}

// poll calls check repeatedly, after the delay that it last returned, and one last time when done is closed.
func poll(done <-chan struct{}, check func(last bool) time.Duration) {
	for wait := minInterval; ; wait = check(false) {
		if wait == interval { // All guards share one wake-up.
			wait = time.Until(time.Now().Truncate(interval).Add(interval))
		}
		select {
		case <-done:
			check(true)
			return
		case <-time.After(wait):
		}
	}
}

// Breach returns the limit that the sandbox has run into, if any. It has then been stopped.
func (g *Guard) Breach() error {
	g.pollUsage()
	return g.pollCgroup()
}

// pollCgroup stops a sandbox that has hit a cgroup limit. It returns the first breach of any limit.
func (g *Guard) pollCgroup() error {
	switch {
	case g.group.Hit(cgroup.Memory):
		return g.trip(g.errMemory())
	case g.group.Hit(cgroup.Processes):
		return g.trip(g.manager.errProcesses())
	}
	return g.trip(nil)
}

// trip stops the sandbox if breach is not nil. It returns the sandbox's first breach.
func (g *Guard) trip(breach error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.breach == nil && breach != nil {
		g.breach = breach
		g.stop()
	}
	return g.breach
}

// Yield gives the sandbox the least share of a busy CPU, until restore is called.
func (g *Guard) Yield() (restore func()) { return g.group.Yield() }

// Close releases the guard of a sandbox that has ended. Breach still answers.
func (g *Guard) Close() error {
	g.watching.Wait()
	_ = g.Breach() // Read the cgroup's counters before it is removed.
	return g.group.Remove()
}
