package egress

import (
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/tenant"
)

// A Credential is a header that the gateway adds to requests for one server.
// A sandbox asks for that server in plain HTTP, and never sees the header.
type Credential struct {
	URL           *url.URL // only its scheme, host and port are used
	Header, Value string
	RootCAs       *x509.CertPool // nil is the system's
	Tenants       []string       // tenants that may use it besides the operator; "*" is all

	readOnly bool // A registry's credential, which a sandbox must not publish with.
}

func (c Credential) isFor(tenantID, method string) bool {
	if c.readOnly && method != http.MethodGet && method != http.MethodHead {
		return false
	}
	return tenantID == tenant.Operator || slices.Contains(c.Tenants, tenantID) || slices.Contains(c.Tenants, "*")
}

// BasicAuth returns the value of an Authorization header.
func BasicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// credentials returns the credentials that apply to a plain HTTP request for u.
func (n *Network) credentials(p Policy, u *url.URL) (list []*Credential) {
	for _, c := range n.Credentials {
		if target, _ := targetOf(c.URL); strings.EqualFold(u.Host, c.URL.Host) && n.trusts(p, target) {
			list = append(list, &c)
		}
	}
	return list
}

// credential returns the credential for a request, or nil. If none is for the tenant, it returns the first, which still gives the scheme and CAs.
func (r *route) credential(req *http.Request) *Credential {
	list := r.network.credentials(r.Policy, req.URL)
	if len(list) == 0 {
		return nil
	}
	return list[max(0, slices.IndexFunc(list, func(c *Credential) bool { return c.isFor(r.tenant, req.Method) }))]
}

// keepPlain rewrites a same-server redirect to plain HTTP, so that the next request also gets the credential.
func keepPlain(resp *http.Response, server *url.URL) error {
	if to, err := url.Parse(resp.Header.Get("Location")); err == nil && to.Scheme == server.Scheme && to.Host == server.Host {
		to.Scheme = "http"
		resp.Header.Set("Location", to.String())
	}
	return nil
}
