package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// Table returns the key under which berth.toml has an agent, or the runtime that it stands for.
func Table(agentName string) string {
	if name, ok := agent.Runtime(agentName); ok {
		return "runtimes." + name
	}
	return "agents." + agentName
}

// listed returns the agents that the tenant can use, without those that stand for runtimes.
func (all *Agents) listed(ctx context.Context) ([]db.Agent, error) {
	list, err := all.cfg.DB.Agents(ctx)
	return slices.DeleteFunc(list, func(a db.Agent) bool {
		_, ok := agent.Runtime(a.Name)
		return ok
	}), err
}

// Runtimes returns the names of the operator's runtimes, sorted.
func (all *Agents) Runtimes(ctx context.Context) (names []string, _ error) {
	agents, err := all.cfg.DB.FileAgents(ctx)
	for _, a := range agents {
		if name, ok := agent.Runtime(a.Name); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// RuntimeSnapshot returns the id of a runtime's snapshot, which it first builds if need be.
func (all *Agents) RuntimeSnapshot(ctx context.Context, name string) (string, error) {
	v, err := all.Ready(ctx, agent.OfRuntime(name), Latest, nil)
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Kind == fault.Unconfigured {
		return "", f.Kind.New(f.Code, "runtime: %q is built as the agent %s. %s", name, agent.OfRuntime(name), f.Message)
	}
	if err != nil {
		return "", err
	}
	return v.SnapshotID, nil
}
