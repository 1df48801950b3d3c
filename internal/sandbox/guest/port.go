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
	"time"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// listening returns the TCP ports that programs listen on, without the gateway's.
func listening() (ports []uint16) {
	for _, name := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(name) // There may be no IPv6.
		for line := range strings.Lines(string(table)) {
			const listen = "0A"
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listen {
				_, hex, _ := strings.Cut(fields[1], ":")
				if port, err := strconv.ParseUint(hex, 16, 16); err == nil && uint16(port) != gatewayPort {
					ports = append(ports, uint16(port))
				}
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

var gatewayPort = netip.MustParseAddrPort(wire.GatewayAddr).Port()

// dial joins a stream with a local port, until either end closes.
func dial(conn *wire.Conn, stream net.Conn, port uint16) {
	dialer := net.Dialer{Timeout: 5 * time.Second}
	local, err := dialer.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		local, err = dialer.Dial("tcp", fmt.Sprint("[::1]:", port))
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
