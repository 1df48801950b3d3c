package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

// Limits on the credentials of one request.
const (
	maxCredentials = 64
	maxToken       = 16 << 10
)

// A Credential is a token that the gateway adds to requests for one server, and that a sandbox never sees.
// A chat's are stored as JSON, so no name here may change.
type Credential struct {
	URL      string `json:"url"` // a server, and perhaps a path to which it is limited
	Token    string `json:"token"`
	Username string `json:"username,omitempty"` // for Basic authentication
	Header   string `json:"header,omitempty"`   // takes the bare token
	ReadOnly bool   `json:"read_only,omitempty"`
}

// An OperatorCredential is a credential of the server's settings.
type OperatorCredential struct {
	Credential
	RootCAs *x509.CertPool // nil is the machine's
	Tenants []string       // tenants that may use it besides the operator; "*" is all
}

// Check reports what makes a credential unusable. The error never quotes the token.
func (c Credential) Check() error {
	u, err := url.Parse(c.URL)
	_, hasTarget := parseTarget(c.URL)
	switch {
	case err != nil || !hasTarget || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.RawQuery+u.Fragment != "" || mayClimb(u):
		return errors.New(`url must be a server and perhaps a path, such as "https://git.example.com" or "https://git.example.com/team/repo"`)
	case strings.TrimSpace(c.Token) == "" || len(c.Token)+len(c.Username)+len(c.Header)+len(c.URL) > maxToken:
		return errors.New("the token must not be empty, and the entry must have at most 16 KiB")
	case !httpguts.ValidHeaderFieldValue(strings.TrimSpace(c.Token)):
		return errors.New("the token is not one line")
	case c.Header != "" && (c.Username != "" || !httpguts.ValidHeaderFieldName(c.Header)):
		return errors.New("header must be a header's name, and cannot go with username")
	}
	return nil
}

// checkCredentials reports an entry that is malformed, or whose server is beyond the ceiling.
func (n *Network) checkCredentials(list []Credential) error {
	if len(list) > maxCredentials {
		return fault.BadRequest("credentials has %d entries, and the limit is %d.", len(list), maxCredentials)
	}
	for i, c := range list {
		if err := c.Check(); err != nil {
			return fault.BadRequest("credentials, entry %d: %v.", i+1, err)
		}
		if target := c.target(); !n.allows(n.Ceiling, target) {
			return fault.Forbidden.New("network_not_allowed", "credentials: %s is more than this server allows, which is: %s.", target, n.Ceiling)
		}
	}
	return nil
}

// FromUserinfo splits the password off a URL. The credential, if there is one, reads anywhere on that URL's server.
func FromUserinfo(u *url.URL) (bare string, list []Credential) {
	if password, _ := u.User.Password(); u.User != nil {
		list = []Credential{{URL: u.Scheme + "://" + u.Host, Username: u.User.Username(), Token: password, ReadOnly: true}}
	}
	without := *u
	without.User = nil
	return without.String(), list
}

// url and target are for a credential that has passed its check.
func (c Credential) url() *url.URL {
	u, _ := url.Parse(c.URL)
	return u
}

func (c Credential) target() pattern {
	target, _ := parseTarget(c.URL)
	return target
}

// addTo puts the token in a request's headers.
func (c Credential) addTo(h http.Header) {
	switch token := strings.TrimSpace(c.Token); {
	case c.Header != "":
		h.Set(c.Header, token)
	case c.Username != "":
		h.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(c.Username+":"+token)))
	default:
		h.Set("Authorization", "Bearer "+token)
	}
}

// A candidate is a credential for the server that a sandbox asks for.
type candidate struct {
	OperatorCredential
	usable bool // by this sandbox's tenant. One that is not still gives the server's scheme and CAs.
}

// candidates returns the credentials for a server: the longest path first, and the sandbox's own before the operator's.
func (r *route) candidates(ctx context.Context, server pattern) (list []candidate) {
	for _, c := range r.credentials(ctx) {
		list = append(list, candidate{OperatorCredential{Credential: c}, true})
	}
	for _, c := range r.network.operatorCredentials(r.Policy) {
		list = append(list, candidate{c, r.tenant == tenant.Operator || slices.Contains(c.Tenants, r.tenant) || slices.Contains(c.Tenants, "*")})
	}
	list = slices.DeleteFunc(list, func(c candidate) bool { return c.target() != server })
	slices.SortStableFunc(list, func(a, b candidate) int { return cmp.Compare(len(segments(b.url())), len(segments(a.url()))) })
	return list
}

// operatorCredentials returns those whose servers a policy trusts.
func (n *Network) operatorCredentials(p Policy) []OperatorCredential {
	return slices.DeleteFunc(slices.Clone(n.Credentials), func(c OperatorCredential) bool { return !n.trusts(p, c.target()) })
}
