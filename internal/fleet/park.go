package fleet

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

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

// The waits before a failed save is tried again.
const (
	firstRetry = time.Second
	lastRetry  = time.Minute
)

// saveParkedLocked checkpoints a sandbox that has no processes. If that fails, it is tried again later. It needs s.mu.
func (f *Fleet) saveParkedLocked(s *slot) {
	err := f.trySaveParkedLocked(context.Background(), s)
	if err == nil {
		return
	}
	slog.Warn("cannot checkpoint a sandbox that is parked; its files are kept", "sandbox", s.id, "error", errors.Join(err, f.syncDir(context.Background(), s.id)))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cfg.Node == nil && !f.closed && !f.unsaved[s.id] { // A node tries again through Evict.
		f.unsaved[s.id] = true
		f.parking.Go(func() { f.saveLater(s.id) })
	}
}

// trySaveParkedLocked needs s.mu.
func (f *Fleet) trySaveParkedLocked(ctx context.Context, s *slot) error {
	// overlayfs leaves files there that an ordinary user could not copy. The next start removes them too.
	_ = layer.Remove(sandbox.Work(f.dir(s.id)))
	if err := f.saveLocked(ctx, s, save{overLimit: true}); err != nil && fault.Code(err) != "sandbox_not_found" { // as when it is being deleted
		return err
	}
	_ = os.Remove(sandbox.DirtyMark(f.dir(s.id)))
	return nil
}

// saveLater tries to save a parked sandbox until that succeeds, it is started again, or the fleet closes.
func (f *Fleet) saveLater(id string) {
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		select {
		case <-time.After(wait):
		case <-f.closing:
			return
		}
		err := f.with(id, func(s *slot) error {
			if s.live == nil && IsDirty(f.dir(id)) {
				if err := f.trySaveParkedLocked(context.Background(), s); err != nil {
					return err
				}
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			delete(f.unsaved, id)
			return nil
		})
		if err == nil {
			return
		}
	}
}

// stopLocked ends a sandbox's processes, and gives up its place. It needs s.mu.
func (f *Fleet) stopLocked(s *slot) {
	if s.live != nil {
		f.shutDownLocked(s)
		f.giveShare(s)
		f.givePlace()
	}
}

// shutDownLocked ends the processes of a live sandbox, which keeps its place. It needs s.mu.
func (f *Fleet) shutDownLocked(s *slot) {
	if err := s.live.ShutDown(); err != nil {
		slog.Warn("a sandbox had died", "sandbox", s.id, "error", err)
	}
	f.setLiveLocked(s, nil)
}
