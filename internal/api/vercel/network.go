package vercel

import (
	"bytes"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/standalone"
)

// A policy is a network policy. Replies, and version 1's requests, have a mode. Later requests have one only to allow or deny all.
type policy struct {
	Mode           string      `json:"mode"`
	AllowedDomains []string    `json:"allowedDomains,omitempty"`
	AllowedCIDRs   []string    `json:"allowedCIDRs,omitempty"`
	DeniedCIDRs    []string    `json:"deniedCIDRs,omitempty"`
	InjectionRules []injection `json:"injectionRules,omitempty"`

	Allow   allowed                        `json:"allow,omitzero"`
	Subnets struct{ Allow, Deny []string } `json:"subnets,omitzero"`
}

// allowed is a list of hosts, or their rules by their names.
type allowed struct {
	hosts []string
	rules map[string][]rule
}

func (a *allowed) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("{")) {
		return decode(text, &a.hosts)
	}
	err := decode(text, &a.rules)
	a.hosts = slices.Sorted(maps.Keys(a.rules))
	return err
}

func (p policy) translate() (n standalone.Network, err error) {
	switch p.Mode {
	case "allow-all":
		p.AllowedDomains = []string{egress.AnyHost}
	case "deny-all":
		return standalone.Network{Policy: egress.Policy{egress.None}}, nil
	case "custom", "":
	default:
		return n, fault.BadRequest(`networkPolicy's mode must be "allow-all", "deny-all" or "custom".`)
	}
	if n.Policy, err = p.entries(); err == nil {
		n.Rules, err = p.rules()
	}
	return n, err
}

func (p policy) entries() (list egress.Policy, _ error) {
	for _, host := range slices.Concat(p.AllowedDomains, p.Allow.hosts) {
		switch {
		case host == egress.Public || host == egress.None:
			return nil, fault.BadRequest(`networkPolicy.allow lists hosts. For all or none, give "allow-all" or "deny-all".`)
		case isRange(strings.TrimPrefix(host, egress.Except)):
			return nil, fault.BadRequest("networkPolicy.allow lists hosts. %.80q goes in subnets.", host)
		case host == egress.AnyHost:
			host = egress.Public
		}
		list = append(list, host)
	}
	allow := slices.Concat(p.AllowedCIDRs, p.Subnets.Allow)
	for i, subnet := range slices.Concat(allow, p.DeniedCIDRs, p.Subnets.Deny) {
		if !isRange(subnet) {
			return nil, fault.BadRequest(`networkPolicy.subnets: %.80q is not a range such as "203.0.113.0/24".`, subnet)
		}
		if i >= len(allow) {
			subnet = egress.Except + subnet
		}
		list = append(list, subnet)
	}
	if len(list) == 0 {
		return egress.Policy{egress.None}, nil
	}
	return list, nil
}

func isRange(text string) bool {
	_, err := netip.ParsePrefix(text)
	return err == nil
}

// wirePolicy leaves out the values of headers, and the rules that respond, for which the SDK's replies have no form.
func wirePolicy(n standalone.Network) policy {
	p := policy{Mode: "custom"}
	for _, r := range n.Rules {
		if len(r.Headers) > 0 {
			p.InjectionRules = append(p.InjectionRules, wireInjection(r))
		}
	}
	switch {
	case len(n.Rules) == 0 && slices.Equal(n.Policy, egress.Policy{egress.Public}):
		return policy{Mode: "allow-all"}
	case len(n.Policy) == 0 || n.Policy[0] == egress.None:
		return policy{Mode: "deny-all"}
	}
	for _, entry := range n.Policy {
		switch subnet, denied := strings.CutPrefix(entry, egress.Except); {
		case denied:
			p.DeniedCIDRs = append(p.DeniedCIDRs, subnet)
		case isRange(entry):
			p.AllowedCIDRs = append(p.AllowedCIDRs, entry)
		case entry == egress.Public:
			p.AllowedDomains = append(p.AllowedDomains, egress.AnyHost)
		default:
			p.AllowedDomains = append(p.AllowedDomains, entry)
		}
	}
	return p
}
