package vercel

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/standalone"
)

// A policy is a network policy as the SDK sends it.
type policy struct {
	Mode           string   `json:"mode"`
	AllowedDomains []string `json:"allowedDomains,omitempty"`
	AllowedCIDRs   []string `json:"allowedCIDRs,omitempty"`
	DeniedCIDRs    []string `json:"deniedCIDRs,omitempty"`
}

func (p policy) translate() (egress.Policy, error) {
	switch {
	case len(p.AllowedCIDRs)+len(p.DeniedCIDRs) > 0:
		return nil, unsupported("networkPolicy.subnets", "berth's policies are by host name")
	case slices.Contains(p.AllowedDomains, egress.Public), slices.Contains(p.AllowedDomains, egress.None):
		return nil, fault.BadRequest(`networkPolicy.allow lists hosts. For all or none, give "allow-all" or "deny-all".`)
	case p.Mode == "allow-all", p.Mode == "custom" && slices.Contains(p.AllowedDomains, "*"):
		return egress.Policy{egress.Public}, nil
	case p.Mode == "deny-all", p.Mode == "custom" && len(p.AllowedDomains) == 0:
		return egress.Policy{egress.None}, nil
	case p.Mode == "custom":
		return p.AllowedDomains, nil
	}
	return nil, fault.BadRequest(`networkPolicy's mode must be "allow-all", "deny-all" or "custom".`)
}

func wirePolicy(p egress.Policy) policy {
	switch {
	case slices.Equal(p, egress.Policy{egress.Public}):
		return policy{Mode: "allow-all"}
	case len(p) == 0 || p[0] == egress.None:
		return policy{Mode: "deny-all"}
	}
	return policy{Mode: "custom", AllowedDomains: p}
}

func (s *server) setNetwork(w http.ResponseWriter, r *http.Request) error {
	var q policy
	err := readBody(w, r, &q)
	network, invalid := q.translate()
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	return replySandbox(w)(s.Sandboxes.SetNetwork(r.Context(), r.PathValue("id"), standalone.Network{Policy: network}))
}
