package limit

import (
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/du"
)

// Not every filesystem has quotas, so a sandbox is measured, and is found over
// its limit only after the fact. It may then run again to delete files, under a
// ceiling that is kept in its directory. At that it is stopped again, and the
// ceiling is raised, up to a most. Only past that are files dropped.
const (
	leeway      = 64 * megabyte   // from what it had to the ceiling: a CLI writes as it runs
	leastExcess = 2048 * megabyte // that is kept for it to delete; or else as much again as the limit

	// What others free can hide what a sandbox writes. So an estimate is trusted for only trustFactor
	// times as long as a walk takes, within bounds, and at a turn's end not at all if a walk is quick.
	trustFactor        = 2000
	minTrust, maxTrust = 5 * time.Second, 5 * time.Minute
	quickWalk          = 5000 // files

	restFactor = 3 // times as long as a walk took, before the next
)

// A meter estimates a sandbox's disk without a walk: it has at most what it had
// at the last one, and all that the filesystem has gained since.
type meter struct {
	mu      sync.Mutex // held through a walk
	dir     string
	ceiling int64 // past which the sandbox is stopped
	settled bool  // It has been, and verdict is final.
	verdict error

	atMost     int64
	filesystem int64 // its use, when last looked at
	changed    bool  // since the last walk
	remeasure  bool
	walked     time.Time
	took       time.Duration // that walk
	files      int64         // that it found
	restUntil  time.Time

	shortage shortage
}

// mayExceed brings the estimate up to date, and reports whether only a walk can show that it is within bytes.
func (m *meter) mayExceed(bytes int64) bool {
	now, err := du.Used(filepath.Dir(m.dir))
	m.atMost += max(0, now-m.filesystem)
	m.filesystem, m.changed = now, m.changed || now != m.filesystem
	return err != nil || m.walked.IsZero() || m.atMost > bytes || m.changed && time.Since(m.walked) > min(max(trustFactor*m.took, minTrust), maxTrust)
}

// patrolDisk stops a sandbox that is over its ceiling. Only the last look is sure to be taken.
func (g *Guard) patrolDisk(last bool) {
	m := &g.disk
	m.mu.Lock()
	defer m.mu.Unlock()
	if g.keeper.cfg.Disk == 0 || m.settled || !m.mayExceed(m.ceiling) || !last && time.Now().Before(m.restUntil) {
		return
	}
	if err := g.walkLocked(); err != nil {
		slog.Warn("cannot measure a sandbox's disk", "error", err)
		m.walked, m.restUntil = time.Now(), time.Now().Add(time.Minute)
	}
}

// CheckDisk returns an error if the sandbox's files are over the limit, and so are not to be stored.
func (g *Guard) CheckDisk() error {
	m, limit := &g.disk, g.keeper.cfg.Disk
	defer g.patrolRoom() // It may have taken the room for its own checkpoint since the last look.
	m.mu.Lock()
	defer m.mu.Unlock()
	if limit == 0 || m.settled || !m.mayExceed(limit) && !m.remeasure {
		return m.verdict
	}
	m.remeasure = false
	if err := g.walkLocked(); err != nil {
		return err
	}
	if !m.settled && m.atMost > limit {
		return g.keeper.errOver()
	}
	return m.verdict
}

// Remeasure has the next [Guard.CheckDisk] measure the sandbox, if that is quick.
func (g *Guard) Remeasure() {
	m := &g.disk
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remeasure = m.files < quickWalk
}

// CheckRoom returns an error if so many more bytes would have the sandbox stopped. written is
// what the caller has added since it last asked, which space that others free could hide.
func (g *Guard) CheckRoom(written, bytes int64) error {
	m, limit := &g.disk, g.keeper.cfg.Disk
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.atMost += written; limit == 0 || m.settled || !m.mayExceed(m.ceiling-bytes) {
		return nil
	}
	if err := g.walkLocked(); err != nil || m.atMost+bytes <= m.ceiling {
		return err
	}
	return fault.TooLarge.New("disk_limit", "The files do not fit in the sandbox's disk limit of %d MB (--sandbox-disk). None was kept.", limit/megabyte)
}

// walkLocked measures the sandbox, and stops it if it is over its ceiling. It needs g.disk.mu.
func (g *Guard) walkLocked() error {
	m, limit, began := &g.disk, g.keeper.cfg.Disk, time.Now()
	tally, err := measure(m.dir)
	if err != nil {
		return err
	}
	m.shortage.noteSize(tally.Room, g.keeper.disk().Level())
	switch {
	case m.walked.IsZero() && tally.Bytes+m.atMost <= limit:
		// Deleted files are at most what has been written since the start, and take longer to find.
		tally.Bytes += m.atMost
	default:
		g.addDeleted(&tally)
	}
	m.atMost, m.changed, m.walked, m.took = tally.Bytes, false, time.Now(), time.Since(began)
	m.files, m.restUntil = tally.Files, m.walked.Add(restFactor*m.took)
	switch {
	case tally.Bytes > m.ceiling:
		_ = g.trip(g.keeper.errDisk(", and was stopped. Delete files to go on."))
		m.settled, m.verdict = true, g.keeper.CheckParked(m.dir)
		g.keeper.disk().Relieve()
	case tally.Bytes <= limit && m.ceiling > limit:
		m.ceiling = limit
		return removeCeiling(m.dir)
	}
	return nil
}

func (g *Guard) addDeleted(tally *du.Tally) {
	if g.running() {
		tally.AddDeleted(g.root.Pid)
	}
}

// ErrDropped is in the error of a sandbox that has lost files for being too far over its limit.
var ErrDropped = errors.New("files were dropped")

// CheckParked is [Guard.CheckDisk] for a sandbox that has no processes. One
// that is over the limit gets its ceiling, and loses files if it has more than the most.
func (k *Keeper) CheckParked(dir string) error {
	limit := k.cfg.Disk
	if limit == 0 {
		return nil
	}
	tally, err := measure(dir)
	size, verdict := tally.Bytes, k.errOver()
	if err == nil && size > k.most() {
		size, err = k.shed(dir)
		verdict = errors.Join(k.errDisk(" by so much that some of its files were dropped."), ErrDropped)
	}
	switch {
	case err != nil:
		return err
	case tally.Bytes <= limit:
		return removeCeiling(dir)
	case size <= readCeiling(dir) && size == tally.Bytes:
		return verdict
	}
	return errors.Join(verdict, os.WriteFile(ceilingPath(dir), strconv.AppendInt(nil, max(limit, min(size+leeway, k.most())), 10), 0o600))
}

func (k *Keeper) errOver() error {
	return k.errDisk(". Delete files: until then they are kept, but no turn has a checkpoint.")
}

// measure adds up what the sandbox in dir has written.
func measure(dir string) (tally du.Tally, _ error) {
	err := addSandbox(&tally, dir)
	return tally, err
}

func addSandbox(tally *du.Tally, dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); err == nil && path != sandbox.Work(dir) {
			err = tally.AddTree(path)
		}
	}
	switch {
	case errors.Is(err, du.ErrTooDeep): // It could hide any amount.
		tally.Bytes, err = math.MaxInt64/2, nil
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	return err
}

func ceilingPath(dir string) string { return filepath.Join(dir, "ceiling") }

// readCeiling returns zero for a sandbox that is not known to be over its limit.
func readCeiling(dir string) int64 {
	text, _ := os.ReadFile(ceilingPath(dir))
	ceiling, _ := strconv.ParseInt(string(text), 10, 64)
	return ceiling
}

func removeCeiling(dir string) error { return os.RemoveAll(ceilingPath(dir)) }
