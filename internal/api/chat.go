package api

import (
	"context"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
)

// NewChat makes a chat. A named agent fills what opts leaves open, and is built
// first if opts names no snapshot or sandbox.
func (b Backend) NewChat(ctx context.Context, opts berth.ChatOptions) (_ chat.Chat, err error) {
	if err := b.CheckCLI(opts.CLI); err != nil {
		return chat.Chat{}, err
	}
	if opts.SandboxID = strings.TrimSpace(opts.SandboxID); opts.SandboxID == "" {
		err = b.Node.Place(ctx)
	} else {
		err = b.OwnSandbox(ctx, opts.SandboxID)
	}
	if err != nil {
		return chat.Chat{}, err
	}
	if opts.SandboxID != "" && opts.Network == nil {
		adopted, err := b.Plain.Get(ctx, opts.SandboxID)
		if err != nil {
			return chat.Chat{}, err
		}
		opts.Network = adopted.Network
	}
	a := new(Agent)
	if opts.Agent != "" {
		if a, err = b.Agent(opts.Agent); err != nil {
			return chat.Chat{}, err
		}
		opts = a.fill(opts)
	}
	p := chat.Params{
		ID: opts.ID, CLI: string(opts.CLI), SnapshotID: strings.TrimSpace(opts.SnapshotID), SandboxID: opts.SandboxID,
		Metadata: opts.Metadata, Settings: chatSettings(opts),
	}
	p.Settings.TurnTimeout, p.Settings.StallTimeout, p.Settings.CallTimeout = a.TurnTimeout, a.StallTimeout, a.CallTimeout
	if opts.Agent != "" && p.SnapshotID == "" && p.SandboxID == "" {
		if p.SnapshotID, err = b.snapshotOf(ctx, a); err != nil {
			return chat.Chat{}, err
		}
	}
	return b.Chats.Create(ctx, p)
}

func chatSettings(opts berth.ChatOptions) chat.Settings {
	return chat.Settings{
		Agent: opts.Agent, Model: strings.TrimSpace(opts.Model), Instructions: opts.Instructions, Env: opts.Env, Network: gateway.Policy(opts.Network),
		Tools: toolSet(opts.Tools), Approvals: opts.Approvals == berth.ApprovalsAlways,
	}
}

// CheckMadeWith refuses options that would have made another chat than c, in what no patch can change.
func (b Backend) CheckMadeWith(c chat.Chat, opts berth.ChatOptions) error {
	if err := b.CheckCLI(opts.CLI); err != nil {
		return err
	}
	cli, snapshotID := b.Chats.CLIs().Known(string(opts.CLI)), strings.TrimSpace(opts.SnapshotID)
	for _, field := range []struct {
		name, given, has string
		fits             bool // although they differ
	}{
		{"agent", opts.Agent, c.Settings.Agent, false},
		{"cli", cli, c.CLI, cli == c.RequestedCLI},
		{"sandbox_id", strings.TrimSpace(opts.SandboxID), c.SandboxID, false},
		{"snapshot_id", snapshotID, c.SnapshotID, snapshotID == berth.DefaultSnapshot},
	} {
		if field.given != "" && field.given != field.has && !field.fits {
			return fault.Conflict.New("chat_exists", "Chat %q has the %s %q, which cannot change to %.80q. Start a new chat.", c.ID, field.name, field.has, field.given)
		}
	}
	return nil
}

// CheckCLI refuses an unknown CLI.
func (b Backend) CheckCLI(cli berth.CLI) error {
	if strings.TrimSpace(string(cli)) != "" && b.Chats.CLIs().Known(string(cli)) == "" {
		return fault.Invalid.New("unknown_cli", "There is no CLI %.40q. Choose one of: %s.", cli, strings.Join(b.Chats.CLIs().Names(), ", "))
	}
	return nil
}

// Chat returns a chat that the caller may use. A token learns nothing of any other.
func (b Backend) Chat(ctx context.Context, id string) (chat.Chat, error) {
	c, err := b.Chats.Get(ctx, id)
	if key := CallerOf(ctx).ChatKey; key != "" && (fault.NotFound.Is(err) || err == nil && c.Key != key) {
		return chat.Chat{}, ErrNotForTokens
	}
	return c, err
}

// UseChat calls use on the node that owns c. fresh says that this request has
// made c. It is then deleted again if the request is refused, or goes to another node.
func (b Backend) UseChat(ctx context.Context, c chat.Chat, fresh bool, use func(chat.Chat) error) error {
	owned := c
	err := b.OwnChat(ctx, &owned)
	if err == nil {
		err = use(owned)
	}
	if err != nil && fresh {
		_ = b.Chats.DeleteUnused(context.WithoutCancel(ctx), c) // At worst it stays, with no turn.
	}
	return err
}
