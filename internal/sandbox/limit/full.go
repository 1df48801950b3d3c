package limit

import (
	"log/slog"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/du"
	"github.com/berth/berth/internal/storage/fs/space"
)

// Sandboxes that are each within their limit can still fill the disk. So while the disk is short of space, a sandbox that
// adds more than its share of the remainder is stopped. It keeps its files, and the others keep running.

var errFull = fault.Unavailable.New("disk_full", "The server's disk is full, or nearly, and this sandbox was filling it, so it was stopped. Its files are kept: delete some, or rewind.")

const (
	// fastestWrite is the highest write rate, in bytes a second, that polling is designed to catch.
	fastestWrite = 2e9
	// clockTick is how far a file's ctime may lag behind the clock.
	clockTick = 20 * time.Millisecond
)

// minShare is growth that is always allowed, so that ordinary work is not stopped when something else has filled the disk.
var minShare = space.Room{Bytes: 2 << 20, Files: 32}

// A shortage tracks the disk's free space, and one sandbox's growth while that is short.
type shortage struct {
	free       space.Room // at the last poll
	lastStable time.Time  // the last poll at which free space was neither short nor falling
	consumed   space.Room // free space lost since then or since the last walk: an upper bound on the sandbox's growth
	before     space.Room // the sandbox's size at the last walk before the shortage

	begun   bool       // The sandbox has been walked during this shortage.
	base    space.Room // the size from which growth is counted
	grown   space.Room // beyond base, at the last walk
	stopped bool       // for filling the disk
}

// newShortage is for a sandbox that is about to start in dir.
func newShortage(disk space.Disk, dir string) shortage {
	asked := time.Now()
	level := disk.Level()
	s := shortage{free: level.Free, lastStable: asked}
	if level.Short() {
		tally, _ := measure(dir) // The next walk fails too, and says why.
		s.begun, s.base = true, tally.Room
	}
	return s
}

// observe records the disk's level, and reports whether a walk is needed to show that the sandbox is within its share.
// asked is from before the level was read, or a write just after that would look older than the last stable poll.
func (s *shortage) observe(asked time.Time, level space.Level) bool {
	consumed := s.free.Minus(s.free.Min(level.Free))
	s.free, s.consumed = level.Free, s.consumed.Plus(consumed)
	if level.Short() {
		return !s.begun || s.grown.Plus(s.consumed).Exceeds(level.Share())
	}
	if s.begun || !consumed.Exceeds(minShare) {
		s.begun, s.lastStable, s.consumed = false, asked, space.Room{}
	}
	return false
}

// noteSize records the result of a walk that was made for the disk limit.
func (s *shortage) noteSize(size space.Room, level space.Level) {
	if !level.Short() {
		s.free, s.consumed, s.before = level.Free, space.Room{}, size
	}
}

// walked records the result of a walk whose Since was s.lastStable.
func (s *shortage) walked(tally du.Tally) {
	if !s.begun {
		s.begun, s.base = true, tally.Room
		// Also count the writes that caused the shortage, if this sandbox made many of them. A single write may have done it.
		recent := tally.Recent.Min(tally.Minus(s.before))
		if recent.Bytes > s.consumed.Bytes/4 {
			s.base.Bytes -= recent.Bytes
		}
		if recent.Files > s.consumed.Files/4 {
			s.base.Files -= recent.Files
		}
	}
	s.base = s.base.Min(tally.Room)
	s.grown, s.consumed = tally.Minus(s.base), space.Room{}
}

// pollFreeSpace stops a sandbox that is filling the disk. It returns the delay until the next poll.
func (g *Guard) pollFreeSpace() time.Duration {
	m, disk := &g.disk, g.manager.disk()
	m.mu.Lock()
	defer m.mu.Unlock()
	asked := time.Now()
	s, level := &m.shortage, disk.Level()
	next := timeFor(level.Free.Bytes/4, fastestWrite)
	if s.stopped || !s.observe(asked, level) {
		return next
	}
	tally := du.Tally{Since: s.lastStable.Add(-clockTick)}
	if err := addSandbox(&tally, m.dir); err != nil {
		slog.Warn("cannot measure a sandbox's disk", "error", err)
		return interval
	}
	g.addDeleted(&tally)
	s.walked(tally)
	level.Free = level.Free.Plus(disk.Releasable()) // Stopping the culprit frees this much, so do not blame other sandboxes for it.
	if s.stopped = s.grown.Exceeds(level.Share().Plus(minShare)); s.stopped {
		slog.Warn("stopping a sandbox that is filling the disk", "sandbox", filepath.Base(m.dir))
		_ = g.trip(errFull)
		disk.Relieve()
	}
	return next
}
