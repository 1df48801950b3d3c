package api

import (
	"sync"
	"time"
)

// patience is how long a request waits for a build before its reply begins. A refusal that comes sooner still has its status.
const patience = time.Second

// A Wait tells a client that its request is waiting, in the stream that will be the reply. It is safe for concurrent use.
type Wait struct {
	open func() *Stream

	mu     sync.Mutex
	unsent []byte
	timer  *time.Timer
	ended  bool
	out    *Stream
}

// NewWait returns a wait whose reply open begins. The handler must call End before it touches the reply, and before it returns.
func NewWait(open func() *Stream) *Wait { return &Wait{open: open} }

// Say adds whole lines or frames to the start of the stream. The stream begins if the wait lasts.
func (w *Wait) Say(b []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unsent = append(w.unsent, b...)
	switch {
	case w.out != nil:
		w.flushLocked()
	case w.timer == nil:
		w.timer = time.AfterFunc(patience, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if !w.ended {
				w.flushLocked()
			}
		})
	}
}

// End reports whether the stream has begun, in which case an error must go there. It may be called again.
func (w *Wait) End() (begun bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended = true; w.timer != nil {
		w.timer.Stop()
	}
	return w.out != nil
}

// Stream returns the reply, with all that was said. The handler must close it.
func (w *Wait) Stream() *Stream {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
	return w.out
}

func (w *Wait) flushLocked() {
	if w.out == nil {
		w.out = w.open()
	}
	if len(w.unsent) > 0 {
		_ = w.out.Send(w.unsent) // If the client has gone, the request's context ends the wait.
		w.unsent = nil
	}
}
