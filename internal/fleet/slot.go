package fleet

import (
	"context"
	"time"

	"github.com/berth/berth/internal/store"
)

// A slot orders the starts and stops of one sandbox. Its lock is taken before Fleet.mu.
// A method whose name ends in Locked needs Fleet.mu, unless it says that it needs s.mu.
type slot struct {
	id     string
	disown func() // ends the hold that keeps it on this node

	// These are guarded by Fleet.mu.
	users     int
	brief     int         // the users that are no work: a start that nobody waits for, a turn that is over, parking
	idle      *time.Timer // runs while there are no users
	idleSince time.Time
	tenant    string        // set while it counts as live
	parked    chan struct{} // set while it is being parked, and closed after

	mu    lock           // held through a start or a stop
	live  *Live          // written with both locks held
	spare *store.Sandbox // likewise; its record, until that is stored
}

// soonIdle reports whether s counts as live, and has only brief users. It needs Fleet.mu.
func (s *slot) soonIdle() bool { return s.tenant != "" && s.brief > 0 && s.brief == s.users }

// with calls do with a sandbox's slot, locked.
func (f *Fleet) with(id string, do func(*slot) error) error {
	s, err := f.enter(id, false)
	if err != nil {
		return err
	}
	defer f.leave(s, false)
	s.mu.Lock()
	defer s.mu.Unlock()
	return do(s)
}

// enter counts one more user of a sandbox, which keeps it from being parked for idleness.
func (f *Fleet) enter(id string, brief bool) (*slot, error) {
	disown, err := f.cfg.Node.Hold(context.Background(), id)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		disown()
		return nil, f.cfg.Node.Stopping(ErrClosed)
	}
	s := f.slots[id]
	if s == nil {
		s = &slot{id: id, disown: disown, mu: make(lock, 1)}
		f.slots[id] = s
	} else {
		disown()
	}
	if brief {
		s.brief++
	}
	if s.users++; s.idle != nil {
		s.idle.Stop()
		s.idle = nil
	}
	return s, nil
}

// leave undoes enter. After the last user, a live sandbox is idle, and any other loses its slot.
func (f *Fleet) leave(s *slot, brief bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if brief {
		s.brief--
	}
	switch s.users--; {
	case s.users > 0 || f.closed:
	case s.live == nil:
		delete(f.slots, s.id)
		s.disown()
	default:
		var timer *time.Timer
		timer = time.AfterFunc(f.cfg.IdleTime, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if s.idle == timer && !f.closed {
				f.parkLocked(s)
			}
		})
		if s.idle, s.idleSince = timer, time.Now(); f.draining {
			f.parkLocked(s)
		}
		f.makeRoomLocked()
	}
}

// setLiveLocked reports whether the fleet is still open. It needs s.mu.
func (f *Fleet) setLiveLocked(s *slot, live *Live) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.live = live
	return !f.closed
}
