// Package tail keeps the end of a stream in bounded memory.
package tail

import (
	"strings"
	"sync"
)

// A Buffer remembers the last bytes written to it. It is safe for concurrent use.
type Buffer struct {
	size int

	mu  sync.Mutex
	buf []byte
}

// New returns a buffer that keeps size bytes.
func New(size int) *Buffer { return &Buffer{size: size} }

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buf = append(b.buf, last(p, b.size)...)
	if len(b.buf) > 2*b.size {
		b.buf = append(b.buf[:0], last(b.buf, b.size)...)
	}
	return len(p), nil
}

// Take empties the buffer and returns what it held, as trimmed, valid UTF-8.
func (b *Buffer) Take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := string(last(b.buf, b.size))
	b.buf = nil
	return strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", ""), ""))
}

func last(p []byte, n int) []byte { return p[max(0, len(p)-n):] }
