package chat

import (
	"sync/atomic"
	"time"
)

// A stallTimer fires once, after limit without activity. While a tool is running, it waits for up to extension more.
type stallTimer struct {
	start    time.Time
	activity atomic.Int64 // time of the last activity, as an offset from start
	stopping chan struct{}
	done     chan struct{}
}

func newStallTimer(limit, extension time.Duration, toolRunning func() bool, fire func()) *stallTimer {
	s := &stallTimer{start: time.Now(), stopping: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for left := limit; left > 0; {
			select {
			case <-time.After(left):
			case <-s.stopping:
				return
			}
			quiet := s.quiet()
			if left = limit - quiet; toolRunning() {
				left = min(limit, limit+extension-quiet)
			}
		}
		fire()
	}()
	return s
}

// quiet returns the time since the last activity.
func (s *stallTimer) quiet() time.Duration {
	return time.Since(s.start) - time.Duration(s.activity.Load())
}

// reset notes activity.
func (s *stallTimer) reset() { s.activity.Store(int64(time.Since(s.start))) }

func (s *stallTimer) stop() {
	close(s.stopping)
	<-s.done
}
