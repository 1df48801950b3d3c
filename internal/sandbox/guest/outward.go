package guest

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// serveOutward listens for all that goes to the gateway: its own connections, redirected ones, and DNS queries.
func serveOutward(session *yamux.Session) error {
	// An agent's own DNS server can then still listen on every address.
	shared := net.ListenConfig{Control: reuseAddress}
	queries, err := shared.ListenPacket(context.Background(), "udp4", wire.DNSAddr)
	if err != nil {
		return err
	}
	go forwardQueries(queries, session)
	for address, forward := range map[string]func(*net.TCPConn, net.Conn){
		wire.GatewayAddr: join,
		fmt.Sprint("127.0.0.1:", wire.RedirectPort): tunnel,
	} {
		ln, err := new(net.ListenConfig).Listen(context.Background(), "tcp4", address)
		if err != nil {
			return err
		}
		go accept(ln, session, forward)
	}
	return nil
}

func reuseAddress(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) })
}

// accept calls forward with each connection to ln, and a new stream to the host.
func accept(ln net.Listener, session *yamux.Session, forward func(local *net.TCPConn, remote net.Conn)) {
	for {
		local, err := ln.Accept()
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors
			continue
		}
		remote, err := session.Open()
		if err != nil {
			_ = local.Close()
			continue
		}
		go forward(local.(*net.TCPConn), remote)
	}
}

func join(local *net.TCPConn, remote net.Conn) {
	defer local.Close()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(remote, local)
		_ = remote.Close() // yamux closes only the writing half
	}()
	_, _ = io.Copy(local, remote)
	_ = local.CloseWrite()
	_, _ = io.Copy(io.Discard, remote)
	<-sent
}

// tunnel asks the gateway for the address that a redirected connection was made to, as a program that knows of proxies
// would. If the gateway refuses, the connection is reset.
func tunnel(local *net.TCPConn, remote net.Conn) {
	if to, ok := originalDestination(local); ok {
		fmt.Fprintf(remote, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", to)
		reply := make([]byte, len(wire.Connected))
		if _, _ = io.ReadFull(remote, reply); string(reply) == wire.Connected {
			join(local, remote)
			return
		}
	}
	_, _ = local.SetLinger(0), local.Close()
	hangUp(remote)
}

// hangUp closes a stream, which stays in memory until it has been read to its end.
func hangUp(stream net.Conn) {
	_ = stream.Close()
	_, _ = io.Copy(io.Discard, stream)
}

func originalDestination(conn *net.TCPConn) (to netip.AddrPort, ok bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return to, false
	}
	_ = raw.Control(func(fd uintptr) {
		// x/sys has no call for a struct sockaddr_in, but this result begins with 16 plain bytes.
		if result, err := unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST); err == nil {
			b := result.Multiaddr
			to = netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[4:8])), binary.BigEndian.Uint16(b[2:4]))
		}
	})
	return to, to.IsValid() && !to.Addr().IsLoopback()
}

// maxQueries is how many DNS queries may be under way. More wait in the socket.
const maxQueries = 32

// forwardQueries has the gateway answer each DNS query.
func forwardQueries(conn net.PacketConn, session *yamux.Session) {
	slots := make(chan struct{}, maxQueries)
	for {
		query := make([]byte, wire.MaxDNSMessage)
		n, from, err := conn.ReadFrom(query)
		if err != nil {
			continue
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			if answer, err := ask(session, query[:n]); err == nil {
				_, _ = conn.WriteTo(answer, from)
			}
		}()
	}
}

func ask(session *yamux.Session, query []byte) ([]byte, error) {
	stream, err := session.Open()
	if err != nil {
		return nil, err
	}
	defer hangUp(stream)
	fmt.Fprintf(stream, "POST %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s", wire.DNSPath, len(query), query)
	resp, err := http.ReadResponse(bufio.NewReader(stream), nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
