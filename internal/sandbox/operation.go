package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// maxErrorText is how much of a guest's error is passed on.
const maxErrorText = 1 << 10

// An operation is one exchange with the guest.
type operation struct {
	*wire.Conn
	box     *Sandbox
	stream  net.Conn
	ctx     context.Context
	unwatch func() bool
	open    atomic.Bool
}

// begin sends a request. When ctx ends, the operation is abandoned.
func (s *Sandbox) begin(ctx context.Context, req wire.Request) (*operation, error) {
	defer s.link.startStallTimer()()
	s.checkStreams()
	s.operations.Add(1)
	stream, err := s.session.Open()
	if err != nil {
		return nil, s.abort(err)
	}
	op := &operation{Conn: wire.NewConn(stream), box: s, stream: stream, ctx: ctx}
	op.open.Store(true)
	op.unwatch = context.AfterFunc(ctx, op.abandon)
	if err = op.SendMessage(req); err == nil {
		return op, nil
	}
	defer op.close()
	if errors.Is(err, syscall.E2BIG) {
		return nil, &Error{Message: "the path or arguments are too long", Errno: syscall.E2BIG}
	}
	return nil, op.broken(err)
}

// call carries out an operation that is one request and one reply.
func (s *Sandbox) call(ctx context.Context, req wire.Request) (wire.Reply, error) {
	op, err := s.begin(ctx, req)
	if err != nil {
		return wire.Reply{}, err
	}
	defer op.close()
	return op.reply()
}

func (op *operation) abandon() {
	_ = op.stream.SetDeadline(time.Now().Add(op.box.drainTimeout))
	_ = op.stream.Close()
}

// close abandons the operation, and waits for the guest to close its end.
func (op *operation) close() {
	if !op.open.Swap(false) {
		return
	}
	defer op.box.operations.Add(-1)
	defer op.box.link.startStallTimer()()
	op.unwatch()
	op.abandon()
	_, _ = io.Copy(io.Discard, op.stream)
}

// broken returns the error for a failed stream. Unless the operation was cancelled, it ends the sandbox.
func (op *operation) broken(err error) error {
	if op.ctx.Err() != nil {
		return context.Cause(op.ctx)
	}
	return op.box.abort(err)
}

// send writes a frame, which the guest must accept within the stall timeout.
func (op *operation) send(kind wire.Kind, payload []byte) error {
	defer op.box.link.startStallTimer()()
	return op.Send(kind, payload)
}

// receive reads a frame, which the guest must send within the stall timeout.
func (op *operation) receive() (wire.Kind, []byte, error) {
	defer op.box.link.startStallTimer()()
	return op.Receive()
}

// reply reads a reply, which the guest must send at once.
func (op *operation) reply() (wire.Reply, error) { return op.relay(op.receive, nil, nil) }

// relay returns the next reply, and writes the frames before it to data and
// stderr. A frame that has no writer breaks the protocol.
func (op *operation) relay(receive func() (wire.Kind, []byte, error), data, stderr io.Writer) (wire.Reply, error) {
	for {
		switch kind, payload, err := receive(); {
		case err != nil || op.ctx.Err() != nil:
			return wire.Reply{}, op.broken(err)
		case kind == wire.Message:
			return op.decode(payload)
		case kind == wire.Data && data != nil && len(payload) > 0:
			if _, err := data.Write(payload); err != nil {
				return wire.Reply{}, err
			}
		case kind == wire.Stderr && stderr != nil && len(payload) > 0:
			if _, err := stderr.Write(payload); err != nil {
				return wire.Reply{}, err
			}
		default:
			return wire.Reply{}, op.broken(fmt.Errorf("a stray frame of kind %d", kind))
		}
	}
}

func (op *operation) decode(payload []byte) (wire.Reply, error) {
	var reply wire.Reply
	if json.Unmarshal(payload, &reply) != nil || reply.Size < 0 || reply.ExitCode < 0 || reply.ExitCode > 255 {
		return wire.Reply{}, op.broken(fmt.Errorf("the reply %.80q", payload))
	}
	if reply.Error == nil {
		return reply, nil
	}
	if text := reply.Error.Message; len(text) > maxErrorText { // Its cause is at the end, after a path.
		reply.Error.Message = strings.ToValidUTF8(text[:maxErrorText/2]+"…"+text[len(text)-maxErrorText/2:], "")
	}
	return wire.Reply{}, reply.Error
}
