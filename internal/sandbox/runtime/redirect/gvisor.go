package redirect

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// GVisor sets up the redirect with the older iptables interface, which is the one that gVisor has. It needs CAP_NET_RAW too.
func GVisor() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	if err := unix.SetsockoptString(fd, unix.SOL_IP, setReplace, string(natTable())); err != nil {
		return os.NewSyscallError("setsockopt IPT_SO_SET_REPLACE", err)
	}
	// gVisor cannot add a route, but its lo answers for the whole network of each of its addresses.
	return change(addAddress(netip.PrefixFrom(guest, 1)), addAddress(netip.MustParsePrefix("240.0.0.47/1")))
}

// From linux/netfilter_ipv4/ip_tables.h, linux/netfilter/x_tables.h and linux/netfilter/nf_nat.h.
const (
	setReplace        = 64
	invertDestination = 0x10
	verdictAccept     = -2
	rangeHasPorts     = 2
)

type replace struct { // struct ipt_replace
	Name                      [32]byte
	ValidHooks, Entries, Size uint32
	HookEntry, Underflow      [unix.NF_INET_NUMHOOKS]uint32
	_                         [12]byte // counters
}

type entry struct { // struct ipt_entry
	_, Destination, _, Mask  [4]byte
	_                        [64]byte // interfaces
	Protocol                 uint16
	_, Invert                uint8
	_                        uint32
	TargetOffset, NextOffset uint16
	_                        [20]byte
}

type target struct { // struct xt_entry_target
	Size uint16
	Name [30]byte
}

// with returns the rule that sends what e matches to a target. The target's data must fill a multiple of 8 bytes.
func (e entry) with(name string, data []byte) []byte {
	t := target{Size: uint16(binary.Size(target{}) + len(data))}
	copy(t.Name[:], name)
	e.TargetOffset = uint16(binary.Size(e))
	e.NextOffset = e.TargetOffset + t.Size
	return encode(e, t, data)
}

// natTable returns the table that "iptables -t nat -A OUTPUT -p tcp ! -d 127.0.0.0/8 -j REDIRECT --to-ports RedirectPort" would leave.
func natTable() []byte {
	outward := entry{Protocol: unix.IPPROTO_TCP, Destination: loopback.Addr().As4(), Mask: [4]byte{255}, Invert: invertDestination}
	port := binary.BigEndian.AppendUint16(nil, wire.RedirectPort)
	redirect := outward.with("REDIRECT", encode(uint32(1), uint32(rangeHasPorts), [8]byte{}, port, port, [4]byte{})) // one range, with no addresses
	accept := entry{}.with("", encode(int32(verdictAccept), [4]byte{}))

	table := replace{Name: [32]byte{'n', 'a', 't'}}
	var rules [][]byte
	add := func(rule []byte) { rules, table.Size = append(rules, rule), table.Size+uint32(len(rule)) }
	for _, hook := range []int{unix.NF_INET_PRE_ROUTING, unix.NF_INET_LOCAL_IN, unix.NF_INET_LOCAL_OUT, unix.NF_INET_POST_ROUTING} {
		table.ValidHooks |= 1 << hook
		if table.HookEntry[hook] = table.Size; hook == unix.NF_INET_LOCAL_OUT {
			add(redirect)
		}
		table.Underflow[hook] = table.Size
		add(accept)
	}
	add(entry{}.with("ERROR", encode([32]byte{'E', 'R', 'R', 'O', 'R'}))) // Every table ends so.
	table.Entries = uint32(len(rules))
	return encode(table, slices.Concat(rules...))
}
