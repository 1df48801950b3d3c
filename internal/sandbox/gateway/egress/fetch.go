package egress

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

const fetchTimeout = 10 * time.Minute

// CheckURL reports a URL that an access does not allow. It looks up no name. what names the thing in the error.
func (n *Network) CheckURL(a Access, what, address string) error {
	target, ok := parseTarget(address)
	if !ok {
		return fault.BadRequest("%s cannot be fetched: %v.", what, errBadTarget)
	}
	if denied := (&route{Access: a.reach(n), network: n}).admit(target); denied != nil {
		return notAllowed(what, denied)
	}
	return nil
}

func notAllowed(what string, denied error) error {
	return fault.Forbidden.New("network_not_allowed", "%s cannot be fetched. %v", what, denied)
}

// Fetch gets a URL as a sandbox with this access would, with its rules and credentials, and follows redirects. what names the thing in errors.
func (n *Network) Fetch(ctx context.Context, a Access, what, address string) (io.ReadCloser, error) {
	route := n.newRoute(tenant.Of(ctx), a)
	defer route.cancel()
	client := &http.Client{Timeout: fetchTimeout, Transport: injector{route: route, noReuse: true}}
	var resp *http.Response
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err == nil {
		resp, err = client.Do(req)
	}
	if denied, ok := errors.AsType[denial](err); ok {
		return nil, notAllowed(what, denied)
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // The URL may have a token in it.
	}
	if err == nil && resp.StatusCode != http.StatusOK {
		err = errors.Join(errors.New("its server answered "+resp.Status), resp.Body.Close())
	}
	if err != nil {
		return nil, fault.Invalid.New("fetch_failed", "%s cannot be fetched: %v.", what, err)
	}
	return resp.Body, nil
}
