// Package redirect makes a sandbox's kernel hand the guest every TCP connection to an IPv4 address other than loopback.
// It works only inside the sandbox's own network namespace, before that gives up CAP_NET_ADMIN, and adds no way out.
package redirect

import (
	"encoding/binary"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// loopbackIndex is the index of lo in a new network namespace.
const loopbackIndex = 1

var (
	loopback = netip.MustParsePrefix("127.0.0.0/8")
	guest    = netip.MustParseAddrPort(wire.GatewayAddr).Addr()
	// With AI_ADDRCONFIG, glibc gives out only the families in which lo has more than its usual address. The IPv4 one is
	// guest. Without this one, a client of "localhost" would miss a server that has chosen ::1.
	spareIPv6 = netip.MustParsePrefix("fd00::47/128")
)

// change sends requests to the kernel's routing service, and stops at the first that fails.
func change(requests ...netlink.Message) error {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, request := range requests {
		if _, err := conn.Execute(request); err != nil {
			return err
		}
	}
	_, _ = conn.Execute(addAddress(spareIPv6)) // IPv6 may be off.
	return nil
}

func addAddress(p netip.Prefix) netlink.Message {
	header := unix.IfAddrmsg{Family: unix.AF_INET, Prefixlen: uint8(p.Bits()), Index: loopbackIndex}
	if p.Addr().Is6() {
		header.Family = unix.AF_INET6
	}
	return request(unix.RTM_NEWADDR, header, netlink.Attribute{Type: unix.IFA_LOCAL, Data: p.Addr().AsSlice()})
}

func request(kind netlink.HeaderType, header any, attribute netlink.Attribute) netlink.Message {
	attributes, _ := netlink.MarshalAttributes([]netlink.Attribute{attribute}) // It is small.
	return netlink.Message{
		Header: netlink.Header{Type: kind, Flags: netlink.Request | netlink.Acknowledge | netlink.Create},
		Data:   append(encode(header), attributes...),
	}
}

// encode lays out values of fixed size one after another, as C would.
func encode(values ...any) (b []byte) {
	for _, v := range values {
		b, _ = binary.Append(b, binary.NativeEndian, v)
	}
	return b
}
