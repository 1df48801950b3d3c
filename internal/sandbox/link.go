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

// A link is the connection to a guest. Closing it ends the sandbox.
//
// yamux trusts its peer: it starts a goroutine for each ping, lets the peer take our stream ids, and has no deadline
// within a frame. So a link lets through only the frames that a well-behaved guest sends.
type link struct {
	io.Writer
	conn         io.Closer
	stallTimeout time.Duration

	r         *bufio.Reader
	left      int64       // unread bytes of the current frame
	frameDone func() bool // stops the current frame's stall timer

	closing sync.Once
	err     error
}

func newLink(conn io.ReadWriteCloser, stallTimeout time.Duration) *link {
	return &link{Writer: conn, conn: conn, stallTimeout: stallTimeout, r: bufio.NewReader(conn)}
}

func (l *link) Read(p []byte) (int, error) {
	if l.left == 0 {
		if err := l.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := l.r.Read(p[:min(int64(len(p)), l.left)])
	if l.left -= int64(n); l.left == 0 || err != nil {
		l.frameDone()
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
	l.frameDone = l.startStallTimer()
	return nil
}

// startStallTimer ends the sandbox unless done is called within the stall timeout. It guards steps that a healthy guest completes at once.
func (l *link) startStallTimer() (done func() bool) {
	return time.AfterFunc(l.stallTimeout, func() { _ = l.end(fmt.Errorf("the guest stood still for %s", l.stallTimeout)) }).Stop
}

// end closes the connection, and returns why it was first closed.
func (l *link) end(cause error) error {
	l.closing.Do(func() { l.err = errors.Join(cause, l.conn.Close()) })
	return l.err
}

func (l *link) Close() error { return l.end(nil) }
