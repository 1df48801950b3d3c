package sandbox

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// From yamux's spec.md. A header is the version, type, flags, stream and length.
const (
	muxHeaderSize   = 12
	muxData         = 0
	muxWindowUpdate = 1
	muxSYN          = 1
)

// A link is the connection to a guest, whose end is the sandbox's.
//
// yamux trusts its peer: it starts a goroutine for each ping, lets it take the
// ids of our streams, and heeds no deadline within a frame. So a link lets
// through only what a sound guest sends.
type link struct {
	io.Writer
	conn     io.Closer
	patience time.Duration

	r     *bufio.Reader
	left  int64       // of the frame that is being read
	whole func() bool // says that it has come

	closing sync.Once
	err     error
}

func newLink(conn io.ReadWriteCloser, patience time.Duration) *link {
	return &link{Writer: conn, conn: conn, patience: patience, r: bufio.NewReader(conn)}
}

func (l *link) Read(p []byte) (int, error) {
	if l.left == 0 {
		if err := l.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := l.r.Read(p[:min(int64(len(p)), l.left)])
	if l.left -= int64(n); l.left == 0 || err != nil {
		l.whole()
	}
	return n, err
}

func (l *link) nextFrame() error {
	h, err := l.r.Peek(muxHeaderSize)
	if err != nil {
		return err
	}
	kind, opens, ours := h[1], h[3]&muxSYN != 0, h[7]%2 == 1
	if kind != muxData && kind != muxWindowUpdate || opens && ours {
		return l.end(fmt.Errorf("the guest sent the header %x", h))
	}
	if l.left = muxHeaderSize; kind == muxData {
		l.left += int64(binary.BigEndian.Uint32(h[8:]))
	}
	l.whole = l.expect()
	return nil
}

// expect begins a step that a sound guest takes at once. Unless done is called in time, the sandbox ends.
func (l *link) expect() (done func() bool) {
	return time.AfterFunc(l.patience, func() { _ = l.end(fmt.Errorf("the guest stood still for %s", l.patience)) }).Stop
}

// end closes the connection, and returns why it was first closed.
func (l *link) end(cause error) error {
	l.closing.Do(func() { l.err = errors.Join(cause, l.conn.Close()) })
	return l.err
}

func (l *link) Close() error { return l.end(nil) }
