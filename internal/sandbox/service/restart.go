package service

import (
	"context"
	"fmt"
	"time"
)

// When a service is started again. docs/services.md states these.
const (
	firstPause = 250 * time.Millisecond
	lastPause  = 30 * time.Second
	maxTries   = 5               // in a row that do not get it ready
	staleAfter = 5 * time.Second // see [Supervisor.RetryStale]
)

// keepRunning starts a unit's process again whenever it ends, until ctx does or the unit gives up.
//
// A service that has been ready is starting again at once, so that a request waits for it. One that has not stays
// failed through its further tries, so that they add no events.
func (s *Supervisor) keepRunning(ctx context.Context, u *unit, spec Spec) {
	pause := firstPause
	for tries := 1; ctx.Err() == nil; tries++ {
		began, wasReady := time.Now(), false
		reason := s.launch.run(ctx, spec, u.log, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			wasReady = true
			s.enterLocked(u, Ready, "")
		})
		if ctx.Err() != nil {
			return
		}
		fmt.Fprintf(u.log, "berth: %s\n", reason)
		if time.Since(began) > lastPause {
			pause = firstPause
		}

		s.mu.Lock()
		if s.enterLocked(u, Failed, reason); wasReady {
			tries = 0
			s.enterLocked(u, Starting, "")
		} else if tries == maxTries {
			u.gaveUp = time.Now()
		}
		s.mu.Unlock()
		if tries == maxTries {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		pause = min(2*pause, lastPause)
	}
}
