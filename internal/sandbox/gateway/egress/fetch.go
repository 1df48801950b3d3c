package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

const fetchTimeout = 10 * time.Minute

// Fetch gets a URL that a sandbox with this access could get, redirects included.
func (n *Network) Fetch(ctx context.Context, a Access, address string) (io.ReadCloser, error) {
	a.Policy = n.orDefault(a.Policy)
	owner := tenant.Of(ctx)
	client := &http.Client{Timeout: fetchTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			target, ok := parsePattern(address)
			if !ok {
				return nil, errors.New("its host or port is not valid")
			}
			return (&route{Access: a, tenant: owner, network: n}).dial(ctx, target)
		},
	}}
	var resp *http.Response
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err == nil {
		resp, err = client.Do(req)
	}
	if denied, ok := errors.AsType[denial](err); ok {
		return nil, fault.Forbidden.New("network_not_allowed", "A file cannot be fetched. %s", denied)
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // The URL may have a token in it.
	}
	if err == nil && resp.StatusCode != http.StatusOK {
		err = errors.Join(errors.New("its server answered "+resp.Status), resp.Body.Close())
	}
	if err != nil {
		return nil, fault.Invalid.New("fetch_failed", "A file cannot be fetched: %v.", err)
	}
	return resp.Body, nil
}
