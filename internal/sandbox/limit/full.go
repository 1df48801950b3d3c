package limit

import (
	"log/slog"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/du"
	"github.com/berth/berth/internal/storage/fs/space"
)

// Sandboxes that are each within their limit can still fill the disk. So while
// that is short, one that adds more than its share of what is left is stopped.
// It keeps its files, and the others run on.

var errFull = fault.Unavailable.New("disk_full", "The server's disk is full, or nearly, and this sandbox was filling it, so it was stopped. Its files are kept: delete some, or rewind.")

const (
	// fastestWrite is in bytes a second. A guard looks often enough for a sandbox that writes so fast.
	fastestWrite = 2e9
	// clockTick is how far a file's ctime may lag behind the clock.
	clockTick = 20 * time.Millisecond
)

// leastShare spares a sandbox that is only going about its work, on a disk that something else has filled.
var leastShare = space.Room{Bytes: 2 << 20, Files: 32}

// A shortage follows the disk, and one sandbox through a time when that is short.
type shortage struct {
	free   space.Room // on the disk, at the last look
	calm   time.Time  // the last look that found it neither short nor falling
	fell   space.Room // all that it has lost since then, or since the last walk: the most that the sandbox can have added
	before space.Room // what the sandbox had at the last walk of a disk that was not short

	begun   bool       // There has been a walk of one that is.
	base    space.Room // Only what the sandbox adds to this counts.
	grown   space.Room // beyond base, at the last walk
	stopped bool       // for filling the disk
}

// newShortage is for a sandbox that is about to start in dir.
func newShortage(disk space.Disk, dir string) shortage {
	level := disk.Level()
	s := shortage{free: level.Free, calm: time.Now()}
	if level.Short() {
		tally, _ := measure(dir) // The next walk fails too, and says why.
		s.begun, s.base = true, tally.Room
	}
	return s
}

// look notes the disk's level, and reports whether only a walk can show that the sandbox is within its share.
func (s *shortage) look(level space.Level) bool {
	fell := s.free.Minus(s.free.Min(level.Free))
	s.free, s.fell = level.Free, s.fell.Plus(fell)
	if level.Short() {
		return !s.begun || s.grown.Plus(s.fell).Exceeds(level.Share())
	}
	if s.begun || !fell.Exceeds(leastShare) {
		s.begun, s.calm, s.fell = false, time.Now(), space.Room{}
	}
	return false
}

// noteSize takes in a walk that was made for another reason.
func (s *shortage) noteSize(size space.Room, level space.Level) {
	if !level.Short() {
		s.free, s.fell, s.before = level.Free, space.Room{}, size
	}
}

// walked takes in a walk whose Since was s.calm.
func (s *shortage) walked(tally du.Tally) {
	if !s.begun {
		s.begun, s.base = true, tally.Room
		// What has made the disk short counts too, for the sandbox that did much of it. It may have been one write.
		recent := tally.Recent.Min(tally.Minus(s.before))
		if recent.Bytes > s.fell.Bytes/4 {
			s.base.Bytes -= recent.Bytes
		}
		if recent.Files > s.fell.Files/4 {
			s.base.Files -= recent.Files
		}
	}
	s.base = s.base.Min(tally.Room)
	s.grown, s.fell = tally.Minus(s.base), space.Room{}
}

// patrolRoom stops a sandbox that is filling the disk. It returns how soon to look again.
func (g *Guard) patrolRoom() time.Duration {
	m, disk := &g.disk, g.keeper.disk()
	m.mu.Lock()
	defer m.mu.Unlock()
	s, level := &m.shortage, disk.Level()
	next := timeFor(level.Free.Bytes/4, fastestWrite)
	if s.stopped || !s.look(level) {
		return next
	}
	tally := du.Tally{Since: s.calm.Add(-clockTick)}
	if err := addSandbox(&tally, m.dir); err != nil {
		slog.Warn("cannot measure a sandbox's disk", "error", err)
		return interval
	}
	g.addDeleted(&tally)
	s.walked(tally)
	level.Free = level.Free.Plus(disk.Spare()) // which stopping the culprit frees, so others are not blamed with it
	if s.stopped = s.grown.Exceeds(level.Share().Plus(leastShare)); s.stopped {
		slog.Warn("stopping a sandbox that is filling the disk", "sandbox", filepath.Base(m.dir))
		_ = g.trip(errFull)
		disk.Relieve()
	}
	return next
}
