package gateway

import (
	"net"
	"sync/atomic"
)

// traffic counts the bytes of a link's connections, as its sandbox sees them.
type traffic struct{ received, sent atomic.Int64 }

// Traffic returns how many bytes the sandbox has received and sent through the gateway.
func (l *Link) Traffic() (received, sent int64) {
	return l.traffic.received.Load(), l.traffic.sent.Load()
}

type countedListener struct {
	net.Listener
	*traffic
}

func (l countedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return countedConn{conn, l.traffic}, nil
}

type countedConn struct {
	net.Conn
	*traffic
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.sent.Add(int64(n))
	return n, err
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.received.Add(int64(n))
	return n, err
}
