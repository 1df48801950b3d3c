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
	"github.com/berth/berth/internal/storage/fs/du"
)

// A guard looks at its sandbox at each interval, and more often when that is close to a limit.
const (
	interval      = 250 * time.Millisecond
	leastInterval = 10 * time.Millisecond
)

// timeFor returns how long a guard may wait, if its sandbox could use up an amount at so much a second.
func timeFor(amount int64, rate float64) time.Duration {
	return max(leastInterval, time.Duration(min(float64(amount)/rate, interval.Seconds())*float64(time.Second)))
}

// A Guard holds one live sandbox to the limits. After [Guard.Watch] it is safe for concurrent use.
type Guard struct {
	keeper   *Keeper
	group    *cgroup.Group
	root     *os.Process
	tree     *ps.Tree // nil if cgroups hold every limit
	stop     func()
	watching sync.WaitGroup

	mu     sync.Mutex // held while the sandbox is stopped
	breach error

	disk meter
}

// Guard returns the guard for a sandbox that is about to start in dir.
func (k *Keeper) Guard(dir string) (*Guard, error) {
	group, err := k.cgroups.New()
	if err != nil {
		return nil, err
	}
	used, _ := du.Used(filepath.Dir(dir)) // Without it, the estimate is too high.
	k.disk().Refill()
	return &Guard{
		keeper: k, group: group, stop: func() {},
		disk: meter{
			dir: dir, ceiling: max(k.cfg.Disk, readCeiling(dir)), filesystem: used, shortage: newShortage(k.disk(), dir),
			restUntil: time.Now().Add(interval / 2), // A walk would slow its start.
		},
	}, nil
}

// Launch is the sandbox's [sandbox.Spec.Launch].
func (g *Guard) Launch(cmd *exec.Cmd) error {
	g.keeper.pinThread()
	err := g.group.Start(cmd)
	g.root = cmd.Process
	return err
}

// running reports whether g.root's id still stands for the sandbox's first process.
func (g *Guard) running() bool { return g.root != nil && g.root.Signal(syscall.Signal(0)) == nil }

// Watch looks after a sandbox that has just started, until it ends. At a limit it ends it, and then calls stopped.
func (g *Guard) Watch(box *sandbox.Sandbox, stopped func()) {
	g.stop = func() { _ = box.Close() } // Its owner gets the same error.
	if g.keeper.watched != (cgroup.Limits{}) {
		g.tree = ps.NewTree(g.root.Pid)
	}
	g.watching.Go(func() {
		var others sync.WaitGroup // apart, since a walk of the disk can take long
		if g.tree != nil {
			others.Go(func() { patrol(box.Done(), func(bool) time.Duration { return g.patrolUse() }) })
		}
		if g.keeper.watched.CPUs > 0 {
			others.Go(func() { g.throttle(box) })
		}
		patrol(box.Done(), func(last bool) time.Duration {
			_ = g.patrolGroup()
			g.patrolDisk(last)
			return g.patrolRoom()
		})
		if others.Wait(); g.Breach() != nil {
			stopped()
		}
	})
}

// patrol calls look after each wait that it returns, and one last time when done is closed.
func patrol(done <-chan struct{}, look func(last bool) time.Duration) {
	for wait := leastInterval; ; wait = look(false) {
		if wait == interval { // All guards share one wake-up.
			wait = time.Until(time.Now().Truncate(interval).Add(interval))
		}
		select {
		case <-done:
			look(true)
			return
		case <-time.After(wait):
		}
	}
}

// Breach returns the limit that the sandbox has run into, if any. It has then been stopped.
func (g *Guard) Breach() error {
	g.patrolUse()
	return g.patrolGroup()
}

// patrolGroup stops a sandbox that the kernel has held to a limit, and returns the first breach of any.
func (g *Guard) patrolGroup() error {
	switch {
	case g.group.Hit(cgroup.Memory):
		return g.trip(g.keeper.errMemory())
	case g.group.Hit(cgroup.Processes):
		return g.trip(g.keeper.errProcesses())
	}
	return g.trip(nil)
}

// trip stops the sandbox for a breach, unless that is nil. It returns the first that there has been.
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
	_ = g.Breach() // while there are counters to read
	return g.group.Remove()
}
