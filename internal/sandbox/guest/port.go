package guest

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// listening returns the TCP ports that programs listen on, without the guest's.
func listening() (ports []uint16) {
	for _, name := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(name) // There may be no IPv6.
		for line := range strings.Lines(string(table)) {
			const listen = "0A"
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listen {
				_, hex, _ := strings.Cut(fields[1], ":")
				if port, err := strconv.ParseUint(hex, 16, 16); err == nil && uint16(port) != gatewayPort && port != wire.RedirectPort {
					ports = append(ports, uint16(port))
				}
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

var gatewayPort = netip.MustParseAddrPort(wire.GatewayAddr).Port()

// ownAddresses returns the sandbox's own addresses for a host, by its form or by /etc/hosts. There are none for another machine.
func ownAddresses(host string) (own []string) {
	candidates := []string{host}
	if host == "" || strings.HasSuffix("."+host, ".localhost") {
		candidates = []string{"127.0.0.1", "::1"}
	}
	table, _ := os.ReadFile("/etc/hosts")
	for line := range strings.Lines(strings.ToLower(string(table))) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 && slices.Contains(fields[1:], host) {
			candidates = append(candidates, fields[0])
		}
	}
	return slices.DeleteFunc(candidates, func(text string) bool {
		addr, err := netip.ParseAddr(text)
		return err != nil || !addr.IsLoopback() && !addr.IsUnspecified()
	})
}

// dial joins a stream with a local port, until either end closes.
func dial(conn *wire.Conn, stream net.Conn, host string, port uint16) {
	var local net.Conn
	err := error(syscall.EREMOTE)
	for _, address := range ownAddresses(host) {
		dialer := net.Dialer{Timeout: 5 * time.Second}
		if local, err = dialer.Dial("tcp", net.JoinHostPort(address, fmt.Sprint(port))); err == nil {
			break
		}
	}
	if _ = conn.SendMessage(wire.Failure(err)); err != nil { // If the host is gone, so is the stream.
		return
	}
	go func() {
		_, _ = io.Copy(stream, local)
		_ = stream.Close()
	}()
	_, _ = io.Copy(local, stream)
	_ = local.Close()
	_, _ = io.Copy(io.Discard, stream)
}
