package api

import (
	"context"

	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
)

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
