package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// runtimePrefix begins no name that a user can give an agent.
const runtimePrefix = "runtime:"

// RuntimeAgent returns the name of the unlisted agent of the file that stands for one of the operator's runtimes. So a runtime is built,
// reloaded and shared as an agent is. As with an image, a name that has the tag "latest" is the same as one without.
func RuntimeAgent(runtime string) string {
	return runtimePrefix + strings.TrimSuffix(runtime, ":latest")
}

// Table returns the key under which berth.toml has an agent, or the runtime that it stands for.
func Table(agent string) string {
	if name, ok := strings.CutPrefix(agent, runtimePrefix); ok {
		return "runtimes." + name
	}
	return "agents." + agent
}

// listed returns the agents that the tenant can use, without those that stand for runtimes.
func (all *Agents) listed(ctx context.Context) ([]db.Agent, error) {
	list, err := all.cfg.DB.Agents(ctx)
	return slices.DeleteFunc(list, func(a db.Agent) bool { return strings.HasPrefix(a.Name, runtimePrefix) }), err
}

// Runtimes returns the names of the operator's runtimes, sorted.
func (all *Agents) Runtimes(ctx context.Context) (names []string, _ error) {
	agents, err := all.cfg.DB.FileAgents(ctx)
	for _, a := range agents {
		if name, ok := strings.CutPrefix(a.Name, runtimePrefix); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// RuntimeSnapshot returns the id of a runtime's snapshot, which it first builds if need be.
func (all *Agents) RuntimeSnapshot(ctx context.Context, name string) (string, error) {
	v, err := all.Ready(ctx, RuntimeAgent(name), Latest, nil)
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Kind == fault.Unconfigured {
		return "", f.Kind.New(f.Code, "runtime: %q is built as the agent %s. %s", name, RuntimeAgent(name), f.Message)
	}
	if err != nil {
		return "", err
	}
	return v.SnapshotID, nil
}
