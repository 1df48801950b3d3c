package sandbox

import (
	"context"
	"net"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// Ports returns the TCP ports that the sandbox's programs listen on.
func (s *Sandbox) Ports(ctx context.Context) ([]uint16, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Ports})
	return reply.Ports, err
}

// Dial connects to a port on the sandbox's loopback. The connection ends when ctx does.
func (s *Sandbox) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	return s.DialOwn(ctx, "", port)
}

// Listens reports whether a port on the sandbox's loopback takes a connection.
func (s *Sandbox) Listens(ctx context.Context, port uint16) bool {
	conn, err := s.Dial(ctx, port)
	return err == nil && conn.Close() == nil
}

// DialOwn is Dial for a name or address. If, inside the sandbox, that means another machine, the error is [syscall.EREMOTE].
func (s *Sandbox) DialOwn(ctx context.Context, host string, port uint16) (net.Conn, error) {
	op, err := s.begin(ctx, wire.Request{Op: wire.Dial, Host: host, Port: port})
	if err != nil {
		return nil, err
	}
	if _, err := op.reply(); err != nil {
		op.close()
		return nil, err
	}
	return portConn{op.stream, op}, nil
}

type portConn struct {
	net.Conn
	op *operation
}

func (c portConn) Close() error {
	c.op.close()
	return nil
}
