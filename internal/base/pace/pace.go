// Package pace makes a flood of small writes cheap to relay.
package pace

import (
	"io"
	"time"
)

const (
	small = 2 << 10 // bytes
	flood = 32      // small reads in a row, none of which waited for a whole pause
	pause = 2 * time.Millisecond
)

// Reader returns r, except that in a flood it lets data gather before it reads.
// So a line costs no wake-up of its own, while a trickle or a bulk copy is never held up.
func Reader(r io.Reader) io.Reader { return &reader{source: r} }

type reader struct {
	source  io.Reader
	hurried int  // small reads since the source was last quiet
	drained bool // The last read was small, so the next would find little.
}

func (r *reader) Read(p []byte) (int, error) {
	if r.drained && r.hurried >= flood {
		time.Sleep(pause)
	}
	began := time.Now()
	n, err := r.source.Read(p)
	if r.drained = n < min(small, len(p)); time.Since(began) >= pause {
		r.hurried = 0
	} else if r.drained {
		r.hurried++
	}
	return n, err
}
