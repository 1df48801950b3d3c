package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/guest/wire"
)

// ErrLost is the error of every operation on a sandbox that has ended.
var ErrLost = fault.Failed.New("sandbox_lost", "The sandbox stopped unexpectedly. Its files are kept.")

// drainTimeout is how long the guest has to wind up an abandoned operation.
const drainTimeout = 5 * time.Second

// Error is a failure reported from inside a sandbox. It unwraps to an errno.
type Error = wire.Error

// A Sandbox is a live sandbox. It is safe for concurrent use.
type Sandbox struct {
	session *yamux.Session
	env     map[string]string
	stop    func() error
}

// Start starts a sandbox and waits for its guest to answer.
func Start(ctx context.Context, rt Runtime, spec Spec) (*Sandbox, error) {
	conn, err := rt.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{env: spec.Env, stop: sync.OnceValue(conn.Close)}
	if s.session, err = yamux.Client(link{conn, s.stop}, wire.MuxConfig()); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	if err := s.ping(ctx); err != nil {
		return nil, fmt.Errorf("start the guest: %w", errors.Join(err, s.Close()))
	}
	return s, nil
}

// link lets yamux stop the sandbox as soon as the guest breaks the protocol.
type link struct {
	io.ReadWriter
	stop func() error
}

func (l link) Close() error { return l.stop() }

func (s *Sandbox) ping(ctx context.Context) error {
	op, err := s.begin(ctx, wire.Request{Op: wire.Ping})
	if err != nil {
		return err
	}
	defer op.close()
	_, err = op.reply(nil, nil)
	return err
}

// Freeze holds the sandbox's processes still until thaw is called. It does
// what it can: a guest that is dead or slow is no reason to lose the files.
func (s *Sandbox) Freeze(ctx context.Context) (thaw func()) {
	op, err := s.begin(ctx, wire.Request{Op: wire.Freeze})
	if err != nil {
		return func() {}
	}
	_ = op.stream.SetReadDeadline(time.Now().Add(drainTimeout))
	_, _ = op.reply(nil, nil)
	return op.close
}

// Gateway returns the connections that are made to [GatewayURL] inside.
// Closing the listener ends the sandbox.
func (s *Sandbox) Gateway() net.Listener { return s.session }

// Done is closed when the sandbox ends, for whatever reason.
func (s *Sandbox) Done() <-chan struct{} { return s.session.CloseChan() }

// Close ends every process in the sandbox and waits for them. Its files stay.
// The error, if any, says how the guest had ended before.
func (s *Sandbox) Close() error {
	_ = s.session.Close() // never fails
	return s.stop()
}

// An operation is one exchange with the guest.
type operation struct {
	*wire.Conn
	stream  net.Conn
	ctx     context.Context
	unwatch func() bool
}

// begin sends a request. When ctx ends, the operation is abandoned.
func (s *Sandbox) begin(ctx context.Context, req wire.Request) (*operation, error) {
	stream, err := s.session.Open()
	if err != nil {
		return nil, ErrLost
	}
	op := &operation{Conn: wire.NewConn(stream), stream: stream, ctx: ctx}
	op.unwatch = context.AfterFunc(ctx, op.abandon)
	if err := op.SendMessage(req); err != nil {
		op.close()
		return nil, op.broken()
	}
	return op, nil
}

func (op *operation) abandon() {
	_ = op.stream.SetDeadline(time.Now().Add(drainTimeout))
	_ = op.stream.Close()
}

// close lets go of the operation, and waits for the guest to do the same.
func (op *operation) close() {
	op.unwatch()
	op.abandon()
	_, _ = io.Copy(io.Discard, op.stream)
}

// broken explains a stream that failed.
func (op *operation) broken() error {
	if op.ctx.Err() != nil {
		return context.Cause(op.ctx)
	}
	return ErrLost
}

// reply returns the guest's next reply, and writes the frames before it to
// data and stderr. A nil writer discards.
func (op *operation) reply(data, stderr io.Writer) (wire.Reply, error) {
	for {
		var reply wire.Reply
		kind, payload, err := op.Receive()
		switch {
		case err != nil || op.ctx.Err() != nil:
			err = op.broken()
		case kind == wire.Data && data != nil:
			_, err = data.Write(payload)
		case kind == wire.Stderr && stderr != nil:
			_, err = stderr.Write(payload)
		case kind != wire.Message:
		case json.Unmarshal(payload, &reply) != nil:
			err = ErrLost
		case reply.Error != nil:
			err = reply.Error
		default:
			return reply, nil
		}
		if err != nil {
			return reply, err
		}
	}
}

// Abs resolves name against the workspace. It leaves ".." for the guest,
// which can see the links on the way.
func Abs(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return Workspace + "/" + name
}
