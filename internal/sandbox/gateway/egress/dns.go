package egress

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// aliasRange holds the addresses that a sandbox is given for names. No host on the internet has one, yet, unlike the
// reserved ranges, programs that refuse to fetch from a private network accept it.
var aliasRange = netip.MustParsePrefix("28.0.0.0/8")

// maxAliases is how many names a sandbox's aliases remember. The oldest is forgotten.
const maxAliases = 4096

// aliases give each name an address of its own, so that a connection to it says which name was meant.
type aliases struct {
	mu     sync.Mutex
	count  uint32
	byName map[string]netip.Addr
	names  map[netip.Addr]string
}

func (a *aliases) of(name string) netip.Addr {
	a.mu.Lock()
	defer a.mu.Unlock()
	if addr, ok := a.byName[name]; ok {
		return addr
	}
	if a.count++; a.names == nil {
		a.byName, a.names = make(map[string]netip.Addr), make(map[netip.Addr]string)
	}
	addr, oldest := nthAlias(a.count), nthAlias(a.count-maxAliases)
	delete(a.byName, a.names[oldest])
	delete(a.names, oldest)
	a.byName[name], a.names[addr] = addr, name
	return addr
}

func nthAlias(n uint32) netip.Addr {
	var addr [4]byte
	binary.BigEndian.PutUint32(addr[:], n)
	addr[0] = aliasRange.Addr().As4()[0]
	return netip.AddrFrom4(addr)
}

// named returns target with its name in place of an alias.
func (a *aliases) named(target pattern) pattern {
	addr, _ := netip.ParseAddr(target.host)
	a.mu.Lock()
	defer a.mu.Unlock()
	if name, ok := a.names[addr]; ok {
		target.host = name
	}
	return target
}

// ServeDNS answers the query in a request's body. A name has one IPv4 address, and no other record.
func (p *Proxy) ServeDNS(w http.ResponseWriter, r *http.Request) {
	query, _ := io.ReadAll(io.LimitReader(r.Body, wire.MaxDNSMessage))
	var parser dnsmessage.Parser
	header, err1 := parser.Start(query)
	q, err2 := parser.Question()
	if errors.Join(err1, err2) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	answer := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	if q.Type == dnsmessage.TypeA {
		if addr, ok := p.lookUp(r.Context(), q.Name.String()); ok {
			answer.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: 30}, Body: &dnsmessage.AResource{A: addr.As4()},
			}}
		} else {
			answer.RCode = dnsmessage.RCodeNameError
		}
	}
	packed, _ := answer.Pack() // An empty reply is ignored.
	_, _ = w.Write(packed)
}

// lookUp returns the address by which the sandbox reaches a name. A name that the policy refuses goes to no other resolver.
func (p *Proxy) lookUp(ctx context.Context, name string) (_ netip.Addr, ok bool) {
	host, ok := parsePattern(name)
	if _, err := netip.ParseAddr(host.host); !ok || err == nil || host.port != "" || strings.Contains(name, "*") {
		return netip.Addr{}, false
	}
	if strings.HasSuffix("."+host.host, ".localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	route := p.currentRoute()
	if err := route.admit(host); err != nil {
		_, _ = p.report(err)
		return netip.Addr{}, false
	}
	if _, err := p.network.resolve(ctx, host); err != nil && !route.answers(host) {
		return netip.Addr{}, false
	}
	return p.aliases.of(host.host), true
}
