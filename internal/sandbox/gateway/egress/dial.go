package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/tenant"
)

// A denial is a connection that the policy forbids. It is worded for the agent and the client alike.
type denial string

func (d denial) Error() string { return string(d) }

// HostName is the name by which a sandbox reaches the host's loopback, if both its policy and the operator list it.
const HostName = "host.berth.internal"

const dialTimeout = 10 * time.Second

// admit reports whether the access and the ceiling allow a target by its name. A target with no port stands for any.
func (r *route) admit(target pattern) error {
	n := r.network
	if also, ok := parseTarget(r.Also); ok && also.overlaps(target) {
		return n.admit(target)
	}
	if !n.allowsSome(r.Policy, target) {
		return denial(fmt.Sprintf("The network policy (%s) does not allow %s.", r.Policy, target))
	}
	return n.admit(target)
}

func (n *Network) admit(target pattern) error {
	if !n.allowsSome(n.Ceiling, target) { // A stored or default policy may exceed the ceiling.
		return denial(fmt.Sprintf("The server's network ceiling (%s) does not allow %s.", n.Ceiling, target))
	}
	return nil
}

// check is the [checker] for a sandbox's own connections.
func (r *route) check(ctx context.Context, target pattern) ([]netip.Addr, error) {
	if also, ok := parseTarget(r.Also); ok && also == target {
		return r.checkTool(ctx, target)
	}
	if err := r.admit(target); err != nil {
		return nil, err
	}
	trusted := r.network.trusts(r.Policy, target)
	return r.addresses(ctx, target, func(a netip.Addr) bool { return trusted || isPublic(a) && !isOwn(a) })
}

// checkTool is the [checker] for a tool server or source URL named in a request. For the operator's own app it may have a private
// address, but not that of a cloud metadata service.
func (r *route) checkTool(ctx context.Context, target pattern) ([]netip.Addr, error) {
	n := r.network
	if err := n.admit(target); err != nil {
		return nil, err
	}
	mayBePrivate := r.tenant == tenant.Operator || n.hosts.Load().tools.cover(target)
	return r.addresses(ctx, target, func(a netip.Addr) bool {
		a = a.Unmap()
		return n.hosts.Load().listed.cover(target) || isPublic(a) && (mayBePrivate || !isOwn(a)) || mayBePrivate && (a.IsLoopback() || a.IsPrivate() && !metadataRange.Contains(a))
	})
}

// addresses returns those of a target's addresses that are permitted. There are none if only the operator's proxy can resolve it.
func (r *route) addresses(ctx context.Context, target pattern, permitted func(netip.Addr) bool) ([]netip.Addr, error) {
	addrs, err := r.network.resolve(ctx, target)
	if len(addrs) == 0 {
		return nil, err
	}
	if addrs = slices.DeleteFunc(addrs, slices.Concat(r.Policy, r.network.Ceiling).excepts); len(addrs) == 0 {
		return nil, denial(fmt.Sprintf("%s has an address in a range that the network policy, or the server's ceiling, refuses.", target))
	}
	if addrs = slices.DeleteFunc(addrs, func(a netip.Addr) bool { return !permitted(a) }); len(addrs) == 0 {
		return nil, denial(fmt.Sprintf("%s has a loopback, private or link-local address. It is allowed only if both the operator and the policy list it.", target))
	}
	return addrs, nil
}

// numeric matches the names that some resolvers read as an address, such as 2130706433 and 0x7f.1.
var numeric = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)

func (n *Network) resolve(ctx context.Context, target pattern) ([]netip.Addr, error) {
	if target.host == HostName {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if addr, err := netip.ParseAddr(target.host); err == nil {
		return []netip.Addr{addr}, nil
	}
	addrs, _ := n.Resolve(ctx, target.host) // The error would name the host's DNS server.
	if len(addrs) == 0 && (n.upstream("https", target) == nil || numeric.MatchString(target.host)) {
		return nil, fmt.Errorf("the name %s does not resolve", target.host)
	}
	return addrs, nil
}

// dial connects to a target. It dials the very addresses that have been checked, so a name cannot change its answer in between.
func (n *Network) dial(ctx context.Context, check checker, target pattern) (conn net.Conn, _ error) {
	addrs, err := check(ctx, target)
	if err != nil {
		return nil, err
	}
	if proxy := n.upstream("https", target); proxy != nil {
		addrs = nil
		conn, err = n.tunnelThrough(ctx, proxy, target)
	}
	for _, addr := range addrs[:min(len(addrs), 4)] {
		if conn, err = n.Dial(ctx, netip.AddrPortFrom(addr.Unmap(), target.number())); err == nil {
			break
		}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", target, err)
	}
	return conn, nil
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

// carried returns the IPv4 address that an IPv6 one stands for, or else the address itself.
func carried(addr netip.Addr) netip.Addr {
	if nat64.Contains(addr) {
		return netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.Unmap()
}

func isPublic(addr netip.Addr) bool {
	addr = carried(addr)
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
