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
	"github.com/berth/berth/internal/fault"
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

// A built is an agent's latest build.
type built struct {
	snapshotID string
	forced     int64 // [build.Builder.Forced] as it began
}

// CheckAgent reports what would make every chat of an agent fail.
func (b Backend) CheckAgent(a *Agent) error {
	return cmp.Or(b.CheckCLI(a.Build.CLI), b.Builder.Check(b.BuildRequest(a.Build)), b.Chats.CheckSettings(chatSettings(a.Chat)))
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
