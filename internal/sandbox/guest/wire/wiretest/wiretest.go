// Package wiretest fakes a guest, to test how the host handles its messages.
package wiretest

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"sync"

	"github.com/hashicorp/yamux"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// A Guest is a [sandbox.Runtime] that only runs this function on the other end
// of the connection. It must return once that is closed.
type Guest func(conn net.Conn)

// Start implements [sandbox.Runtime].
func (g Guest) Start(context.Context, sandbox.Spec) (io.ReadWriteCloser, error) {
	ours, theirs := net.Pipe()
	c := &conn{Conn: ours}
	c.guest.Go(func() { g(theirs) })
	return c, nil
}

type conn struct {
	net.Conn
	guest sync.WaitGroup
}

func (c *conn) Close() error {
	defer c.guest.Wait()
	return c.Conn.Close()
}

// An Op is an operation that the host has begun.
type Op struct {
	wire.Request
	*wire.Conn
	Stream *yamux.Stream
}

// Serve returns a guest that answers pings, and calls handle for each other
// operation, side by side. The stream is closed when handle returns.
func Serve(handle func(Op)) Guest {
	return func(conn net.Conn) {
		session, err := yamux.Server(conn, wire.MuxConfig())
		if err != nil {
			panic(err)
		}
		var ops sync.WaitGroup
		defer ops.Wait()
		defer session.Close()
		for {
			stream, err := session.AcceptStream()
			if err != nil {
				return
			}
			ops.Go(func() { serve(Op{Conn: wire.NewConn(stream), Stream: stream}, handle) })
		}
	}
}

func serve(op Op, handle func(Op)) {
	switch _, payload, err := op.Receive(); {
	case err != nil || json.Unmarshal(payload, &op.Request) != nil:
	case op.Op == wire.Ping:
		op.Reply(wire.Reply{})
	default:
		handle(op)
	}
	_ = op.Stream.Close()
	_, _ = io.Copy(io.Discard, op.Stream)
}

// Reply sends a reply, if the host is still there.
func (op Op) Reply(r wire.Reply) { _ = op.SendMessage(r) }

// Content reads what a [wire.Write] sends, and reports whether it was whole.
func (op Op) Content() (content []byte, whole bool) {
	for {
		kind, payload, err := op.Receive()
		if err != nil || kind == wire.End {
			return content, err == nil
		}
		content = append(content, payload...)
	}
}
