package egress

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

// lookupTimeout bounds how long CheckApp keeps a client waiting for a name.
const lookupTimeout = 3 * time.Second

// CheckApp reports a URL that [Network.SendToApp] would now refuse to the tenant of ctx. A name that does not resolve
// passes, since it is checked again at each request. field names the URL in errors.
func (n *Network) CheckApp(ctx context.Context, field, address string) error {
	target, ok := parseTarget(address)
	if !ok {
		return fault.BadRequest("%s: %v.", field, errBadTarget)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	_, err := (&route{tenant: tenant.Of(ctx), network: n}).checkTool(ctx, target)
	if denied, ok := errors.AsType[denial](err); ok {
		return fault.Forbidden.New("network_not_allowed", "%s: %v", field, denied)
	}
	return nil
}

// SendToApp makes a request for the tenant of its context, to an address that the tenant's MCP servers could have.
// It follows no redirect, adds no credential and reads no reply's body.
func (n *Network) SendToApp(r *http.Request) (status int, _ http.Header, _ error) {
	route := n.newRoute(tenant.Of(r.Context()), Access{})
	defer route.close()
	resp, err := route.tools.RoundTrip(r)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	return resp.StatusCode, resp.Header, nil
}
