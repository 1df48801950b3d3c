package chat

import (
	"sync/atomic"
	"time"
)

// A watchdog barks once, when it has gone unfed for too long. An excuse buys a
// longer time, but not for ever.
type watchdog struct {
	start    time.Time
	fed      atomic.Int64 // since start
	stopping chan struct{}
	done     chan struct{}
}

func newWatchdog(limit, excuse time.Duration, excused func() bool, bark func()) *watchdog {
	w := &watchdog{start: time.Now(), stopping: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(w.done)
		for left := limit; left > 0; {
			select {
			case <-time.After(left):
			case <-w.stopping:
				return
			}
			hungry := time.Since(w.start) - time.Duration(w.fed.Load())
			if left = limit - hungry; excused() {
				left = min(limit, limit+excuse-hungry)
			}
		}
		bark()
	}()
	return w
}

func (w *watchdog) feed() { w.fed.Store(int64(time.Since(w.start))) }

func (w *watchdog) stop() {
	close(w.stopping)
	<-w.done
}
