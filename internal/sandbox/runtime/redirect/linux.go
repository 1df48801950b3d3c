package redirect

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// Linux sets up the redirect with nftables. If that fails, connections go on failing at once, for lack of a route.
func Linux() error {
	var nft nftables.Conn
	table := nft.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "berth"})
	chain := nft.AddChain(&nftables.Chain{
		Table: table, Name: "output", Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityNATDest,
	})
	const destination = 16 // its offset in an IPv4 header
	// ip daddr 127.0.0.0/8 accept
	// meta l4proto tcp redirect to :RedirectPort
	// drop, which makes a send over UDP fail at once
	for _, rule := range [][]expr.Any{
		{
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: destination, Len: 1},
			&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: loopback.Addr().AsSlice()[:1]},
			&expr.Verdict{Kind: expr.VerdictAccept},
		},
		{
			&expr.Meta{Register: 1, Key: expr.MetaKeyL4PROTO},
			&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: []byte{unix.IPPROTO_TCP}},
			&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, wire.RedirectPort)},
			&expr.Redir{RegisterProtoMin: 1},
		},
		{&expr.Verdict{Kind: expr.VerdictDrop}},
	} {
		nft.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
	}
	if err := nft.Flush(); err != nil {
		return fmt.Errorf("nftables: %w", err)
	}
	defaultRoute := unix.RtMsg{Family: unix.AF_INET, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_BOOT, Scope: unix.RT_SCOPE_LINK, Type: unix.RTN_UNICAST}
	return change(
		addAddress(netip.PrefixFrom(guest, 32)),
		request(unix.RTM_NEWROUTE, defaultRoute, netlink.Attribute{Type: unix.RTA_OIF, Data: encode(uint32(loopbackIndex))}),
	)
}

// BringUpLoopback must come before [Linux], where no OCI runtime has done it.
func BringUpLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return os.NewSyscallError("bring up loopback", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo))
}
