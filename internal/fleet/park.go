package fleet

import (
	"context"
	"log/slog"
	"os"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/sandbox"
)

// Park ends a sandbox's processes, whether or not it is in use, and keeps its files.
func (f *Fleet) Park(id string) error {
	return f.with(id, func(s *slot) error {
		f.stopAndSaveLocked(s)
		return nil
	})
}

// parkLocked stops an idle sandbox in the background, unless it is wanted again first.
func (f *Fleet) parkLocked(s *slot) {
	s.idle.Stop()
	s.users, s.brief, s.idle, s.parked = 1, 1, nil, make(chan struct{})
	f.room.leaving++
	f.parking.Go(func() {
		defer f.leave(s, true)
		s.mu.Lock()
		defer s.mu.Unlock()
		f.mu.Lock()
		alone := s.users == 1
		f.mu.Unlock()
		if alone {
			f.stopAndSaveLocked(s)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		close(s.parked)
		s.parked = nil
		f.room.leaving--
		f.makeRoomLocked()
	})
}

// stopAndSaveLocked also keeps what was written since the last turn. It needs s.mu.
func (f *Fleet) stopAndSaveLocked(s *slot) {
	if s.live == nil {
		return
	}
	if s.spare != nil {
		_ = f.dropLocked(s) // The next start sweeps what is left.
		return
	}
	f.stopLocked(s)
	f.saveParkedLocked(s)
}

// saveParkedLocked checkpoints a sandbox that has no processes. It needs s.mu.
func (f *Fleet) saveParkedLocked(s *slot) {
	// overlayfs leaves files there that an ordinary user could not copy. The next start removes them too.
	_ = layer.Remove(sandbox.Work(f.dir(s.id)))
	if err := f.saveLocked(context.Background(), s); err != nil {
		if !fault.NotFound.Is(err) { // as when it is being deleted
			slog.Warn("cannot checkpoint a sandbox that is parked", "sandbox", s.id, "error", err)
		}
		return
	}
	_ = os.Remove(dirtyMark(f.dir(s.id)))
}

// stopLocked ends a sandbox's processes, and gives up its place. It needs s.mu.
func (f *Fleet) stopLocked(s *slot) {
	if s.live == nil {
		return
	}
	if err := s.live.ShutDown(); err != nil {
		slog.Warn("a sandbox had died", "sandbox", s.id, "error", err)
	}
	f.setLiveLocked(s, nil)
	f.giveShare(s)
	f.givePlace()
}
