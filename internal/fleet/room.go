package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/fault"
)

// room counts the live sandboxes, and queues those that wait to be. It is guarded by Fleet.mu.
type room struct {
	taken   int
	shares  map[string]int64 // those that are live or wait to be, by tenant
	leaving int              // how many of the live are being parked
	queue   []chan struct{}  // each is closed when it is given a place
}

// Reserve waits for a place among the live, for a sandbox of [Fleet.StartIn].
func (f *Fleet) Reserve(ctx context.Context) (release func(), err error) {
	return f.givePlace, f.takePlace(ctx, time.Now().Add(f.cfg.QueueTimeout))
}

// takePlace waits until one more sandbox may be live.
func (f *Fleet) takePlace(ctx context.Context, deadline time.Time) error {
	busy := fault.Busy.New("busy", "All %d of the server's sandboxes are at work. Try again shortly.", f.cfg.MaxLive)
	f.mu.Lock()
	if f.room.taken < f.cfg.MaxLive {
		f.room.taken++
		f.mu.Unlock()
		return nil
	}
	if deadline.IsZero() {
		f.mu.Unlock()
		return errNoRoom
	}
	mine := make(chan struct{})
	f.room.queue = append(f.room.queue, mine)
	f.makeRoomLocked()
	full := len(f.room.queue)-f.soonFreeLocked() > f.cfg.MaxQueue
	f.mu.Unlock()

	err := error(busy)
	if !full {
		select {
		case <-mine:
			return nil
		case <-time.After(time.Until(deadline)):
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.Index(f.room.queue, mine)
	if i < 0 {
		return nil // It was given a place just now.
	}
	f.room.queue = slices.Delete(f.room.queue, i, i+1)
	return err
}

// soonFreeLocked counts the places that no work is using.
func (f *Fleet) soonFreeLocked() (n int) {
	for _, s := range f.slots {
		if s.parked != nil || s.soonIdle() {
			n++
		}
	}
	return n
}

// givePlace passes a sandbox's place to the longest waiting.
func (f *Fleet) givePlace() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.room.queue) == 0 {
		f.room.taken--
		return
	}
	close(f.room.queue[0])
	f.room.queue = f.room.queue[1:]
}

// makeRoomLocked parks idle sandboxes, one for each that waits.
func (f *Fleet) makeRoomLocked() {
	for f.room.leaving < len(f.room.queue) && !f.closed {
		oldest := f.firstIdleLocked(func(*slot) bool { return true })
		if oldest == nil {
			return
		}
		f.parkLocked(oldest)
	}
}

// firstIdleLocked returns the idle sandbox that is to go first, among some; or nil.
func (f *Fleet) firstIdleLocked(among func(*slot) bool) (first *slot) {
	for _, s := range f.slots {
		if s.idle != nil && among(s) && (first == nil || s.goesBefore(first)) {
			first = s
		}
	}
	return first
}

// Count returns how many sandboxes are live, and how many wait to be.
func (f *Fleet) Count() (live, waiting int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.room.taken, len(f.room.queue)
}

// goesBefore orders idle sandboxes: spares, then the longest idle.
func (s *slot) goesBefore(other *slot) bool {
	if (s.spare == nil) != (other.spare == nil) {
		return s.spare != nil
	}
	return s.idleSince.Before(other.idleSince)
}
