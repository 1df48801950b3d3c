package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/service"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/snapshot"
)

// An Agent is a named agent of the operator's: a build, and settings for its chats.
type Agent struct {
	Build     build.Request
	Provider  string
	Model     string
	Effort    event.Effort
	Env       map[string]string
	Network   egress.Policy
	Tools     tools.Choice
	Services  []service.Spec
	Approvals bool
	Rules     []event.Rule
	Budget    account.Budget

	TurnTimeout, StallTimeout, CallTimeout time.Duration

	// Err, if set, is why the agent cannot be used.
	Err error

	built atomic.Pointer[built]
}

// A built records an agent's latest build.
type built struct {
	snapshotID string
	forced     int64 // [build.Builder.Forced] as it began
}

// SnapshotID returns the agent's latest build, or "".
func (a *Agent) SnapshotID() string { return cmp.Or(a.built.Load(), new(built)).snapshotID }

// Agents are all the named agents. Each is built when it is first used.
type Agents struct {
	ByName    map[string]*Agent
	Builder   *build.Builder
	Snapshots *snapshot.Store
	// OnlyBuilder means that no other server builds these agents, so the last result can be reused without checking the cache.
	OnlyBuilder bool
}

// Names returns the agents' names, sorted.
func (all Agents) Names() []string { return slices.Sorted(maps.Keys(all.ByName)) }

// Get returns an agent that can be used.
func (all Agents) Get(name string) (*Agent, error) {
	switch a := all.ByName[name]; {
	case a == nil:
		known := cmp.Or(strings.Join(all.Names(), ", "), "none")
		return nil, fault.NotFound.New("agent_not_found", "There is no agent %.80q. When the server started, its berth.toml had: %s.", name, known)
	case a.Err != nil:
		return nil, fault.Unconfigured.New("invalid_request", "%v", a.Err)
	default:
		return a, nil
	}
}

// Snapshot returns the id of an agent's snapshot, and first builds that if need be.
func (all Agents) Snapshot(ctx context.Context, a *Agent) (string, error) {
	if last := a.built.Load(); last != nil && all.OnlyBuilder && last.forced == all.Builder.Forced() {
		if _, err := all.Snapshots.Get(ctx, last.snapshotID); !fault.NotFound.Is(err) {
			return last.snapshotID, err
		}
	}
	// The build is shared by all clients, so it continues when this one disconnects.
	var refused atomic.Pointer[string] // the gateway's first notice
	result, err := all.Build(context.WithoutCancel(ctx), a, false, func(entry build.Entry) {
		if entry.Line.Kind == db.NoticeLine {
			refused.CompareAndSwap(nil, &entry.Line.Text)
		}
	})
	switch code := fault.Code(err); {
	case !slices.Contains([]string{"step_failed", "source_failed", "network_not_allowed"}, code):
	case tenant.Of(ctx) != tenant.Operator: // Only the operator may see its output.
		err = fault.Unconfigured.New(code, "The agent cannot be built. The operator can see why, with \"berth build\".")
	case refused.Load() != nil || code == "network_not_allowed":
		cause := strings.TrimSpace(*cmp.Or(refused.Load(), new("")) + " " + err.Error())
		err = fault.Unconfigured.New(code, "The agent cannot be built; its build_network says where its source and setup may connect. %s", cause)
	default:
		err = fault.Unconfigured.New(code, "%v", err)
	}
	return result.SnapshotID, err
}

// Build builds an agent, for all tenants.
func (all Agents) Build(ctx context.Context, a *Agent, noCache bool, log func(build.Entry)) (build.Result, error) {
	request, forced := a.Build, all.Builder.Forced()
	request.NoCache = noCache
	result, err := all.Builder.Build(tenant.With(ctx, tenant.Operator), request, log)
	if err == nil {
		err = all.Snapshots.Share(ctx, result.SnapshotID)
		a.built.Store(&built{result.SnapshotID, forced})
	}
	return result, err
}
