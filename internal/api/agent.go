package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/tenant"
)

// An Agent is a named agent of the operator's: a build, and settings for its chats.
type Agent struct {
	Build                                  berth.Build
	Chat                                   berth.ChatOptions
	TurnTimeout, StallTimeout, CallTimeout time.Duration

	// Err, if set, is why the agent cannot be used.
	Err error

	built atomic.Pointer[built]
}

type built struct {
	snapshotID string
	forced     int64 // the builder's count before
}

// Check reports what would make every chat of an agent fail.
func (b Backend) Check(a *Agent) error {
	return cmp.Or(b.CheckCLI(a.Build.CLI), b.Builder.Check(b.BuildRequest(a.Build)), b.Chats.CheckSettings(chatSettings(a.Chat)))
}

// CheckCLI refuses an unknown CLI.
func (b Backend) CheckCLI(cli berth.CLI) error {
	if strings.TrimSpace(string(cli)) != "" && b.Chats.KnownCLI(string(cli)) == "" {
		return fault.Invalid.New("unknown_cli", "There is no CLI %.40q. Choose one of: %s.", cli, strings.Join(b.Chats.CLIs(), ", "))
	}
	return nil
}

// BuildRequest translates a build.
func (b Backend) BuildRequest(wire berth.Build) build.Request {
	r := build.Request{
		Base: strings.TrimSpace(wire.Base), CLI: b.Chats.KnownCLI(string(wire.CLI)), Network: gateway.Policy(wire.Network),
		NoCache: wire.NoCache, Timeout: time.Duration(wire.TimeoutSeconds) * time.Second,
	}
	for _, s := range wire.Steps {
		step := build.Step{Dir: s.Dir, Instructions: s.Instructions}
		if len(s.Env) > 0 { // Empty and absent must have one cache key.
			step.Env = s.Env
		}
		if s.Cmd != "" || s.Args != nil {
			step.Args = append([]string{s.Cmd}, s.Args...)
		}
		if s.Files != nil {
			step.Files = make([]build.File, len(s.Files))
		}
		for i, f := range s.Files {
			step.Files[i] = build.File{Path: f.Path, Content: append([]byte{}, f.Content...), Mode: f.Mode}
		}
		r.Steps = append(r.Steps, step)
	}
	return r
}

func chatSettings(opts berth.ChatOptions) chat.Settings {
	return chat.Settings{
		Agent: opts.Agent, Model: strings.TrimSpace(opts.Model), Instructions: opts.Instructions, Env: opts.Env, Network: gateway.Policy(opts.Network),
		Tools: toolSet(opts.Tools), Approvals: opts.Approvals == berth.ApprovalsAlways,
	}
}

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

// Agent returns a named agent that can be used.
func (b Backend) Agent(name string) (*Agent, error) {
	switch a := b.Agents[name]; {
	case a == nil:
		known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(b.Agents)), ", "), "none")
		return nil, fault.NotFound.New("agent_not_found", "There is no agent %.80q. When the server started, its berth.toml had: %s.", name, known)
	case a.Err != nil:
		return nil, fault.Unconfigured.New("invalid_request", "%v", a.Err)
	default:
		return a, nil
	}
}

func (a *Agent) fill(opts berth.ChatOptions) berth.ChatOptions {
	opts.CLI, opts.Model = cmp.Or(opts.CLI, a.Build.CLI), cmp.Or(strings.TrimSpace(opts.Model), a.Chat.Model)
	opts.Tools, opts.Approvals = joinTools(a.Chat.Tools, opts.Tools), cmp.Or(opts.Approvals, a.Chat.Approvals)
	if opts.Network == nil {
		opts.Network = a.Chat.Network
	}
	env := make(map[string]string)
	maps.Copy(env, a.Chat.Env)
	maps.Copy(env, opts.Env)
	opts.Env = env
	return opts
}

// SnapshotID returns the agent's latest build, or "".
func (a *Agent) SnapshotID() string { return cmp.Or(a.built.Load(), new(built)).snapshotID }

// snapshotOf builds an agent, unless that has been done. A node asks the cache each time, since another may have built it anew.
func (b Backend) snapshotOf(ctx context.Context, a *Agent) (string, error) {
	if last := a.built.Load(); last != nil && b.Node == nil && last.forced == b.Builder.Forced() {
		if _, err := b.Snapshots.Get(ctx, last.snapshotID); !fault.NotFound.Is(err) {
			return last.snapshotID, err
		}
	}
	// The build is the agent's, so it goes on when one impatient client leaves.
	result, err := b.BuildAgent(context.WithoutCancel(ctx), a, false, func(build.Entry) {})
	if code := fault.Code(err); code == "step_failed" && tenant.Of(ctx) != tenant.Operator { // Its output is the operator's.
		err = fault.Failed.New(code, "The agent cannot be built. The operator can see why, with \"berth build\".")
	}
	return result.Snapshot.ID, err
}

// BuildAgent builds an agent, for all tenants.
func (b Backend) BuildAgent(ctx context.Context, a *Agent, noCache bool, log func(build.Entry)) (build.Result, error) {
	request, forced := b.BuildRequest(a.Build), b.Builder.Forced()
	request.NoCache = noCache
	result, err := b.Builder.Build(tenant.With(ctx, tenant.Operator), request, log)
	if err == nil {
		err = b.Snapshots.Share(ctx, result.Snapshot.ID)
		a.built.Store(&built{result.Snapshot.ID, forced})
	}
	return result, err
}
