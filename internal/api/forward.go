package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/cluster"
)

// In a cluster, a handler that needs a sandbox's processes asks to own it. If it
// returns a [cluster.Redirect], it must have done nothing that cannot be repeated:
// its request is then forwarded, or handled again.

// Forwarding returns the [MuxConfig.Route] of a node.
func Forwarding(node *cluster.Node) func(Handler) Handler {
	return func(h Handler) Handler {
		return func(w http.ResponseWriter, r *http.Request) error { return serveOnOwner(node, h, w, r) }
	}
}

// serveOnOwner has h handle a request, here or on another node.
func serveOnOwner(node *cluster.Node, h Handler, w http.ResponseWriter, r *http.Request) error {
	x, deadline := exchangeOf(r), time.Now().Add(node.FailoverWait())
	x.node, x.body = node, &replay{source: r.Body, limit: keptBytes}
	again := func() *http.Request {
		copied := r.WithContext(r.Context())
		copied.Body = x.body.reader()
		return copied
	}
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := h(w, again())
		redirect, ok := errors.AsType[cluster.Redirect](err)
		switch {
		case !ok || x.body.spent.Load():
			return err
		case cluster.Forwarded(r.Context()):
			cluster.Decline(w, r)
			return nil
		case redirect.To.Fence != 0:
			r.Header.Set(requestIDHeader, ident.Request(r.Context()))
			if err := node.Forward(w, again(), redirect.To); !errors.Is(err, cluster.ErrNotServed) {
				return err
			}
		}
		if x.body.spent.Load() || time.Now().After(deadline) {
			return cluster.ErrMoving
		}
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
			return cluster.ErrMoving
		}
	}
}
