package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
)

// In a cluster, a handler that needs a sandbox's processes asks to own it. If it
// returns a [cluster.Redirect], it must have done nothing that cannot be repeated:
// its request is then forwarded, or handled again.

// serve has h handle a request, here or on another node.
func (b Backend) serve(h Handler, w http.ResponseWriter, r *http.Request) error {
	if b.Node == nil {
		return h(w, r)
	}
	x, deadline := exchangeOf(r), time.Now().Add(b.Node.Patience())
	x.body = &replay{source: r.Body, limit: keptBytes}
	again := func() *http.Request {
		copied := r.WithContext(r.Context())
		copied.Body = x.body.reader()
		return copied
	}
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := x.attempt(h, w, again())
		redirect, ok := errors.AsType[cluster.Redirect](err)
		switch {
		case !ok || x.body.spent.Load():
			return err
		case cluster.Forwarded(r.Context()):
			cluster.Decline(w, r)
			return nil
		case redirect.To.Fence != 0:
			r.Header.Set(RequestIDHeader, ident.Request(r.Context()))
			if err := b.Node.Forward(w, again(), redirect.To); !errors.Is(err, cluster.ErrNotServed) {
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

func (x *exchange) attempt(h Handler, w http.ResponseWriter, r *http.Request) error {
	defer func() {
		for _, release := range x.owned {
			release()
		}
		x.owned = nil
	}()
	return h(w, r)
}

// OwnSandbox keeps a sandbox on this node until the request of ctx ends. An
// id that is not of one of the tenant's is left for the handler to refuse.
func (b Backend) OwnSandbox(ctx context.Context, id string) error {
	if b.Node == nil {
		return nil
	}
	err := b.DB.CheckSandbox(ctx, id)
	if fault.NotFound.Is(err) {
		return nil
	}
	if err == nil {
		_, err = b.own(ctx, id)
	}
	return err
}

func (b Backend) own(ctx context.Context, id string) (taken bool, _ error) {
	if b.Node == nil {
		return false, nil
	}
	release, taken, err := b.Node.Own(ctx, id)
	if x := exchangeIn(ctx); err == nil {
		x.owned = append(x.owned, release)
	}
	return taken, err
}

// OwnChat is OwnSandbox for a chat's. It brings c up to date with what its last owner did.
func (b Backend) OwnChat(ctx context.Context, c *chat.Chat) error {
	taken, err := b.own(ctx, c.SandboxID)
	if err != nil || !taken && c.Node == b.Node.Fence() {
		return err
	}
	now, err := b.Chats.Reload(ctx, *c)
	if err == nil {
		*c = now
	}
	return err
}

// OwnNewChat is OwnChat for a request that may have made its chat. If it has, and goes elsewhere, it is to make it there.
func (b Backend) OwnNewChat(ctx context.Context, c *chat.Chat, fresh bool) error {
	err := b.OwnChat(ctx, c)
	if err != nil && fresh {
		_ = b.Chats.DeleteUnused(context.WithoutCancel(ctx), *c) // At worst it stays, with no turn.
	}
	return err
}
