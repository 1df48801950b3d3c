package limit

import (
	"log/slog"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/du"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/space"
)

// Sandboxes that are each within their limit can still fill the disk. So while
// that is short, one that adds more than its share of what is left is stopped.
// The others run on, and it keeps its files.

var errFull = fault.Unavailable.New("disk_full", "The server's disk is full, or nearly, and this sandbox was filling it, so it was stopped. Its files are kept: delete some, or rewind.")

const (
	// fastestWrite is in bytes a second. A guard looks often enough for a sandbox that writes so fast.
	fastestWrite = 2e9
	// clockTick is how far a file's ctime may lag behind the clock.
	clockTick = 20 * time.Millisecond
)

// leastShare spares a sandbox that is only going about its work, on a disk that something else has filled.
var leastShare = space.Room{Bytes: 2 << 20, Files: 32}

// A shortage follows one sandbox through a time when the disk is short.
type shortage struct {
	begun bool
	ample time.Time  // when the disk was last seen not to be short, or else when the sandbox started
	base  space.Room // what the sandbox had before; only what it adds to that counts
	grown space.Room // beyond base, at the last walk
	fell  space.Room // all that the disk has lost since, which is the most that the sandbox can have added
	free  space.Room // on the disk, at the last look
}

// fall notes what the disk has lost since it was last looked at.
func (s *shortage) fall(free space.Room) {
	s.fell = s.fell.Plus(s.free.Minus(s.free.Min(free)))
	s.free = free
}

// patrolRoom stops a sandbox that is filling the disk. It returns how soon to look again.
func (g *Guard) patrolRoom() time.Duration {
	g.disk.mu.Lock()
	defer g.disk.mu.Unlock()
	return g.patrolRoomLocked()
}

// patrolRoomLocked needs g.disk.mu.
func (g *Guard) patrolRoomLocked() time.Duration {
	disk, s := g.keeper.disk(), &g.disk.shortage
	level, now := disk.Level(), time.Now()
	next := timeFor(level.Share().Bytes, fastestWrite)
	if !level.Short() {
		*s = shortage{ample: now}
		return next
	}
	s.fall(level.Free)
	atMost := s.grown.Plus(s.fell)
	if s.begun && !atMost.Exceeds(level.Share()) || g.disk.filler {
		return next
	}
	if err := g.measureGrowthLocked(); err != nil {
		slog.Warn("cannot measure a sandbox's disk", "error", err)
		return interval
	}
	// The share of a disk that one write has filled is that of the room which stopping the writer frees.
	level.Free = disk.Level().Free.Plus(disk.Spare())
	if s.grown.Exceeds(level.Share().Plus(leastShare)) {
		slog.Warn("stopping a sandbox that is filling the disk", "sandbox", filepath.Base(g.disk.dir), "grown_mb", s.grown.Bytes/megabyte)
		g.disk.filler = true
		_ = g.trip(errFull)
		disk.Relieve()
	}
	return next
}

// measureGrowthLocked walks the sandbox. It needs g.disk.mu.
func (g *Guard) measureGrowthLocked() error {
	m, s := &g.disk, &g.disk.shortage
	tally := du.Tally{Since: s.ample.Add(-clockTick)}
	if err := addSandbox(&tally, m.dir); err != nil {
		return err
	}
	g.addDeleted(&tally)
	if !s.begun {
		// The walk before may be minutes old, and what the sandbox wrote back then is not what is filling the disk.
		s.begun, s.base = true, tally.Minus(tally.Recent.Min(tally.Minus(m.size)))
	}
	s.base = s.base.Min(tally.Room)
	s.grown, s.fell, m.size = tally.Minus(s.base), space.Room{}, tally.Room
	return nil
}

// noteStart measures a sandbox that is about to start on a disk that is short, so that it is not blamed for what it has.
func (m *meter) noteStart(disk space.Disk) {
	m.shortage.ample = time.Now()
	if level := disk.Level(); level.Short() {
		tally, _ := measure(m.dir) // The next walk fails too, and says why.
		m.shortage.begun, m.shortage.base, m.shortage.free = true, tally.Room, level.Free
	}
}
