package service

import (
	"sync"

	"github.com/berth/berth/internal/base/runes"
)

// logSize is how much of a service's output is kept.
const logSize = 256 << 10

// A Log is the end of a service's output. It is safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	kept    []byte
	dropped int64         // bytes before kept
	grown   chan struct{} // nil until someone waits
}

// Write never fails.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kept = append(l.kept, p...); len(l.kept) > 2*logSize {
		excess := len(l.kept) - logSize
		l.kept, l.dropped = append(l.kept[:0], l.kept[excess:]...), l.dropped+int64(excess)
	}
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
	return len(p), nil
}

// Read returns what is kept from an offset on, and never half a character at its end. grown is closed once there is more than next.
func (l *Log) Read(offset int64) (text string, next int64, grown <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	start := max(int(offset-l.dropped), len(l.kept)-logSize, 0)
	whole, _ := runes.CutPartial(l.kept[start:])
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return string(whole), l.dropped + int64(start+len(whole)), l.grown
}
