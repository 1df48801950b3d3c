package egress

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/berth/berth/internal/base/fault"
)

// A Policy says where a sandbox may connect. Each entry is a keyword; a host, perhaps with "*" for some labels, and with a port;
// a range of addresses, such as "203.0.113.0/24"; or [Except] and a range. Nil stands for the operator's default.
type Policy []string

// The keywords of a policy.
const (
	None     = "none"
	Packages = "packages" // the registries that this machine is set up for
	Public   = "public"   // every public address
)

// Except comes before a range, in an entry that refuses those addresses, whatever else allows them.
const Except = "!"

// guesses are words that users may mistake for keywords. Parsed as host names, they would silently allow nothing.
var guesses = []string{"all", "any", "default", "false", "full", "internet", "off", "on", "open", "true"}

const maxPolicyEntries = 256

// Check reports an entry that is neither a keyword nor a host.
func (p Policy) Check() error {
	if len(p) > maxPolicyEntries {
		return fault.BadRequest("network has %d entries, and the limit is %d.", len(p), maxPolicyEntries)
	}
	for _, entry := range p {
		_, err := netip.ParsePrefix(strings.TrimPrefix(entry, Except))
		if _, ok := parsePattern(entry); !ok && err != nil {
			return fault.BadRequest(`network: %.80q is not "none", "packages", "public", or a host such as "example.com", "*.example.com" or "example.com:8080", `+
				`or a range such as "203.0.113.0/24".`, entry)
		}
		for _, keyword := range []string{None, Packages, Public} {
			if entry != keyword && levenshtein.ComputeDistance(strings.ToLower(entry), keyword) <= len(keyword)/5 {
				return fault.BadRequest("network: did you mean %q by %q? For a host of that name, add its port.", keyword, entry)
			}
		}
		if slices.Contains(guesses, strings.ToLower(entry)) {
			return fault.BadRequest(`network: %q is not "none", "packages" or "public". For a host of that name, add its port.`, entry)
		}
		if entry == None && len(p) > 1 {
			return fault.BadRequest(`network: "none" cannot be listed with anything else.`)
		}
	}
	return nil
}

func (p Policy) String() string { return cmp.Or(strings.Join(p, ", "), None) }

// hosts returns the hosts and ranges that it allows.
func (p Policy) hosts() (list patterns) {
	for _, entry := range p {
		if _, err := netip.ParsePrefix(entry); err == nil {
			list = append(list, pattern{host: entry})
		} else if host, ok := parsePattern(entry); ok && entry != None && entry != Packages && entry != Public {
			list = append(list, host)
		}
	}
	return list
}

// excepts reports whether an address is in a range that it refuses.
func (p Policy) excepts(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(entry string) bool {
		text, ok := strings.CutPrefix(entry, Except)
		refused, _ := netip.ParsePrefix(text)
		return ok && (refused.Contains(addr) || refused.Contains(carried(addr)))
	})
}

// A pattern is a normalized host, or a range, and a port. An empty port matches every port.
type pattern struct{ host, port string }

var hostName = regexp.MustCompile(`^((\*|[a-z0-9_-]+)\.)*[a-z0-9_-]+$`)

func parsePattern(text string) (p pattern, ok bool) {
	p.host = strings.Trim(text, "[]")
	if host, port, err := net.SplitHostPort(text); err == nil {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return p, false
		}
		p = pattern{host, strconv.FormatUint(n, 10)}
	}
	if addr, err := netip.ParseAddr(p.host); err == nil {
		p.host = addr.Unmap().String()
		return p, addr.Zone() == ""
	}
	p.host = strings.TrimSuffix(strings.ToLower(p.host), ".")
	return p, len(p.host) <= 255 && hostName.MatchString(p.host)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// targetOf returns the host and port that u leads to.
func targetOf(u *url.URL) (pattern, bool) {
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	p, ok := parsePattern(net.JoinHostPort(u.Hostname(), port))
	return p, ok && !strings.Contains(p.host, "*")
}

// parseTarget is [targetOf] for the text of a URL.
func parseTarget(address string) (pattern, bool) {
	u, err := url.Parse(address)
	if err != nil {
		return pattern{}, false
	}
	return targetOf(u)
}

// covers reports whether everything that q matches, p does too.
func (p pattern) covers(q pattern) bool {
	return (p.port == "" || p.port == q.port) && (p.host == q.host || q.host != HostName && wildcardCovers(p.host, q.host) || rangeCovers(p.host, q.host))
}

// wildcardCovers takes "*" for one label, or at the start for one or more.
func wildcardCovers(wild, host string) bool {
	want, have := strings.Split(wild, "."), strings.Split(host, ".")
	if want[0] == "*" {
		have = have[max(0, len(have)-len(want)):]
	}
	return slices.EqualFunc(want, have, func(w, h string) bool { return w == h || w == "*" })
}

// rangeCovers reports whether outer is a range that has inner, which may be an address or a range.
func rangeCovers(outer, inner string) bool {
	wide, _ := netip.ParsePrefix(outer)
	narrow, _ := netip.ParsePrefix(inner)
	addr, _ := netip.ParseAddr(inner)
	return wide.Contains(addr) || wide.Contains(narrow.Addr()) && wide.Bits() <= narrow.Bits()
}

// isLoopback reports whether a target is the machine that the server runs on.
func (p pattern) isLoopback() bool {
	addr, _ := netip.ParseAddr(p.host)
	return p.host == HostName || p.host == "localhost" || addr.IsLoopback()
}

// overlaps reports whether p covers q or, if q has no port, one of its ports.
func (p pattern) overlaps(q pattern) bool { return p.covers(pattern{q.host, cmp.Or(q.port, p.port)}) }

func (p pattern) number() uint16 {
	n, _ := strconv.ParseUint(p.port, 10, 16)
	return uint16(n)
}

// authority returns the host and port as a URL with that scheme has them.
func (p pattern) authority(scheme string) string {
	return strings.TrimSuffix(net.JoinHostPort(p.host, p.port), ":"+defaultPorts[scheme])
}

func (p pattern) String() string {
	if p.port == "" {
		return p.host
	}
	return net.JoinHostPort(p.host, p.port)
}

type patterns []pattern

func (list patterns) cover(q pattern) bool {
	return slices.ContainsFunc(list, func(p pattern) bool { return p.covers(q) })
}
