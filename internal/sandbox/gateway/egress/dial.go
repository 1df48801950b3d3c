package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/berth/berth/internal/base/tenant"
)

// A denial is a connection that the policy forbids. It is worded for the agent and the client alike.
type denial string

func (d denial) Error() string { return string(d) }

// dial connects to target if p allows it.
func (n *Network) dial(ctx context.Context, p Policy, target pattern) (net.Conn, error) {
	if !n.allows(p, target) {
		return nil, denial(fmt.Sprintf("The network policy (%s) does not allow %s.", p, target))
	}
	trusted := n.trusts(p, target)
	return n.connect(ctx, target, func(a netip.Addr) bool { return trusted || isPublic(a) && !isOwn(a) })
}

// connect connects to one of target's addresses that is permitted. It dials the
// very addresses that it has checked, so a name cannot change its answer in between.
func (n *Network) connect(ctx context.Context, target pattern, permitted func(netip.Addr) bool) (net.Conn, error) {
	if !n.allows(n.Ceiling, target) { // A stored or default policy may exceed the ceiling.
		return nil, denial(fmt.Sprintf("The server's network ceiling (%s) does not allow %s.", n.Ceiling, target))
	}
	addr, err := netip.ParseAddr(target.host)
	addrs := []netip.Addr{addr}
	if err != nil {
		if addrs, err = n.Resolve(ctx, target.host); err != nil {
			return nil, fmt.Errorf("the name %s does not resolve", target.host) // Omit the cause, which names the host's DNS server.
		}
	}
	if addrs = slices.DeleteFunc(addrs, func(a netip.Addr) bool { return !permitted(a) }); len(addrs) == 0 {
		return nil, denial(fmt.Sprintf("%s has a loopback, private or link-local address. It is allowed only if both the operator and the policy list it.", target))
	}
	port := netip.MustParseAddrPort("0.0.0.0:" + target.port).Port()
	err = errors.New("it has no address")
	for _, addr := range addrs[:min(len(addrs), 4)] {
		var conn net.Conn
		if conn, err = n.Dial(ctx, netip.AddrPortFrom(addr.Unmap(), port)); err == nil {
			return conn, nil
		}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return nil, fmt.Errorf("cannot connect to %s: %w", target, err)
}

// dialTool connects to a tool server or source URL named in a request. For the operator's own app it may have a private
// address, but not that of a cloud metadata service.
func (r *route) dialTool(ctx context.Context, target pattern) (net.Conn, error) {
	e := r.network
	mayBePrivate := r.tenant == tenant.Operator || e.tools.cover(target)
	return e.connect(ctx, target, func(a netip.Addr) bool {
		a = a.Unmap()
		return e.listed.cover(target) || isPublic(a) && (mayBePrivate || !isOwn(a)) || mayBePrivate && (a.IsLoopback() || a.IsPrivate() && !metadataRange.Contains(a))
	})
}

var metadataRange = netip.MustParsePrefix("fd00:ec2::/32")

// internalRanges reach internal networks, although netip classifies them as neither private nor local.
var internalRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT, tailnets and one cloud's metadata
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform address
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/32"), // Teredo
	netip.MustParsePrefix("2002::/16"), // 6to4
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(addr netip.Addr) bool {
	if addr = addr.Unmap(); nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(internalRanges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

// isOwn reports whether addr belongs to this machine, whose services may trust local connections.
func isOwn(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		n, ok := a.(*net.IPNet)
		return ok && n.IP.Equal(addr.AsSlice())
	})
}
