package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// ErrLost is the error of every operation on a sandbox that has ended.
var ErrLost = fault.Failed.New("sandbox_lost", "The sandbox stopped unexpectedly. Its files are kept.")

const (
	// stallTimeout is how long a guest may take over a step that should be immediate.
	stallTimeout = time.Minute
	// maxStreams is twice what the gateway serves and yamux queues for it.
	maxStreams = 1024
)

// Error is a failure reported from inside a sandbox. It unwraps to an errno.
type Error = wire.Error

// A Sandbox is a live sandbox. It is safe for concurrent use. It ends if its
// guest breaks the protocol or stops answering.
type Sandbox struct {
	link         *link
	session      *yamux.Session
	env          map[string]string
	programs     map[string]string
	operations   atomic.Int64  // under way
	drainTimeout time.Duration // for the guest to wind up an abandoned operation

	following sync.Mutex
	feed      *feed // nil while nobody follows the files
}

// Start starts a sandbox and waits for its guest to answer.
func Start(ctx context.Context, rt Runtime, spec Spec) (*Sandbox, error) {
	return start(ctx, rt, spec, stallTimeout)
}

func start(ctx context.Context, rt Runtime, spec Spec, stallTimeout time.Duration) (*Sandbox, error) {
	conn, err := rt.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{link: newLink(conn, stallTimeout), env: spec.Env, programs: spec.Programs.Paths, drainTimeout: stallTimeout / 12}
	if s.session, err = yamux.Client(s.link, wire.MuxConfig()); err != nil {
		return nil, s.link.end(err)
	}
	if _, err := s.call(ctx, wire.Request{Op: wire.Ping, MaxProcesses: spec.MaxProcesses}); err != nil {
		return nil, fmt.Errorf("start the guest: %w", errors.Join(err, s.Close()))
	}
	return s, nil
}

// Freeze pauses the sandbox's processes until thaw is called. It is best effort, so that a dead or slow guest cannot prevent a save.
func (s *Sandbox) Freeze(ctx context.Context) (thaw func()) {
	op, err := s.begin(ctx, wire.Request{Op: wire.Freeze})
	if err != nil {
		return func() {}
	}
	_ = op.stream.SetReadDeadline(time.Now().Add(s.drainTimeout))
	_, _, _ = op.Receive()
	return op.close
}

// Gateway returns the connections that are made to [GatewayURL] inside.
// Closing the listener ends the sandbox.
func (s *Sandbox) Gateway() net.Listener { return listener{s.session, s} }

type listener struct {
	net.Listener
	box *Sandbox
}

func (l listener) Accept() (net.Conn, error) {
	l.box.checkStreams()
	return l.Listener.Accept()
}

// Done is closed when the sandbox ends, for whatever reason.
func (s *Sandbox) Done() <-chan struct{} { return s.session.CloseChan() }

// Close ends every process in the sandbox and waits for them. Its files stay.
// The error, if any, says how the guest had ended before.
func (s *Sandbox) Close() error {
	_ = s.session.Close() // never fails
	return s.link.Close()
}

// abort ends a sandbox whose guest has broken the protocol, and returns [ErrLost].
func (s *Sandbox) abort(cause error) error {
	if !s.session.IsClosed() {
		_ = s.link.end(fmt.Errorf("talk to the guest: %w", cause)) // Close reports it.
	}
	_ = s.Close()
	return ErrLost
}

// checkStreams bounds the memory that a guest can hold: a stream keeps up to
// 256 KiB until both ends have closed it.
func (s *Sandbox) checkStreams() {
	if s.session.NumStreams()-int(s.operations.Load()) > maxStreams {
		_ = s.abort(fmt.Errorf("it keeps over %d connections open", maxStreams))
	}
}
