package handle

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/service"
)

// Closed is the state of a port on which nothing listens, and which is no service's.
const Closed service.State = "closed"

// How long a request waits for a port. docs/previews.md states these.
const (
	startWait    = time.Minute      // if its service is starting
	unnamedWait  = 10 * time.Second // if it may be that of a service which names no port
	unownedWait  = time.Second      // otherwise
	portInterval = 20 * time.Millisecond
)

// Ports returns the ports on which the sandbox's programs listen. It neither wakes the sandbox nor resets its idle timer.
func (h Handle) Ports(ctx context.Context) ([]uint16, error) {
	instance, err := h.Peek(ctx)
	if err != nil || instance == nil {
		return nil, err
	}
	ports, err := instance.Ports(ctx)
	if errors.Is(err, sandbox.ErrLost) {
		return nil, nil
	}
	return ports, err
}

func (h Handle) serviceOn(port uint16) (_ service.Spec, ok bool) {
	i := slices.IndexFunc(h.Specs, func(spec service.Spec) bool { return spec.Port == int(port) })
	if i < 0 {
		return service.Spec{}, false
	}
	return h.Specs[i], true
}

// PortStatus returns the status of the service that has a port. A port that is none's is stopped, ready or [Closed]. It wakes no sandbox.
func (h Handle) PortStatus(ctx context.Context, port uint16) (service.Status, error) {
	spec, isService := h.serviceOn(port)
	status, _ := h.Supervisor().Status(spec)
	switch instance := h.Fleet.Peek(h.SandboxID); {
	case instance == nil, isService && status.State != service.Failed:
	case instance.Listens(ctx, port): // The agent may have started a server of its own there.
		status.State = service.Ready
	case !isService:
		status.State = Closed
	}
	return status, h.Ownership.Find(ctx, h.SandboxID)
}

// IsStarting reports whether a port's service is. What listens there may then be the process that it replaces.
func (h Handle) IsStarting(port uint16) bool {
	spec, _ := h.serviceOn(port)
	status, _ := h.Supervisor().Status(spec)
	return status.State == service.Starting
}

// Revive does in the background what [Handle.AwaitPort] would: it wakes the sandbox, or tries a failed service again.
func (h Handle) Revive() {
	if running := h.Supervisor(); running != nil {
		running.RetryStale()
	}
	h.WakeSoon()
}

// AwaitPort waits until something listens on a port of a live sandbox, for as long as there is reason to hope.
func (h Handle) AwaitPort(ctx context.Context, instance *fleet.Instance, port uint16) error {
	spec, isService := h.serviceOn(port)
	wait := unownedWait
	if _, unnamed := h.serviceOn(0); isService {
		wait = startWait
	} else if unnamed {
		wait = unnamedWait
	}
	waiting, stop := context.WithTimeout(ctx, wait)
	defer stop()
	running := h.Supervisor()
	if running != nil {
		running.RetryStale()
	}
	for {
		status := running.Await(waiting, spec)
		switch {
		case instance.Listens(ctx, port):
			return nil
		case status.State == service.Failed:
			return fault.Unavailable.New("service_failed", "The service %q, which has port %d, has failed. %s", spec.Name, port, status.Error)
		}
		select {
		case <-time.After(portInterval):
		case <-instance.Done():
			return sandbox.ErrLost
		case <-waiting.Done():
			return PortClosed(port)
		}
	}
}

// PortClosed returns the error for a request that gets no HTTP reply from a port.
func PortClosed(port uint16) error {
	return fault.Unavailable.New("port_closed", "Nothing answers HTTP on port %d of this sandbox.", port)
}

// ErrNotDialled marks the failure of a request that has not reached the sandbox's server.
var ErrNotDialled = errors.New("cannot connect")

// Transport returns the one for HTTP requests to localhost in an instance. It keeps connections open for as long as that lives.
func Transport(instance *fleet.Instance) http.RoundTripper {
	pool, _ := instance.EnsureCompanion("transport", func() fleet.Resident { return newPool(instance.Sandbox) }).(connectionPool)
	if pool.Transport == nil { // The instance has stopped, so every dial fails.
		return newPool(instance.Sandbox)
	}
	return pool
}

type connectionPool struct{ *http.Transport }

func newPool(box *sandbox.Sandbox) connectionPool {
	return connectionPool{&http.Transport{
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			_, text, _ := net.SplitHostPort(address)
			port, _ := strconv.ParseUint(text, 10, 16)
			conn, err := box.Dial(context.Background(), uint16(port))
			if err != nil {
				return nil, errors.Join(ErrNotDialled, err)
			}
			return conn, nil
		},
		// Node.js closes an idle connection after five seconds, and a request that meets that cannot always be repeated.
		MaxIdleConns: 16, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Second, DisableCompression: true, MaxResponseHeaderBytes: 256 << 10,
	}}
}

func (p connectionPool) Close() { p.CloseIdleConnections() }
