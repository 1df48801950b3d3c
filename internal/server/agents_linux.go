package server

import (
	"fmt"

	"github.com/berth/berth/internal/api"
)

// namedAgents reads and checks berth.toml's agents. Each is built when it is
// first used. A broken one stops serve, but not a command that has no use for it.
func namedAgents(cfg Config, backend api.Backend) (map[string]*api.Agent, error) {
	file, agents := cfg.File, make(map[string]*api.Agent)
	for _, name := range file.AgentNames() {
		a := file.Agents[name]
		agent := &api.Agent{TurnTimeout: a.Limits.TurnTimeout.Duration, StallTimeout: a.Limits.StallTimeout.Duration, CallTimeout: a.Limits.CallTimeout.Duration}
		if agent.Build, agent.Err = file.Build(name); agent.Err == nil {
			var err error
			if agent.Chat, err = a.Chat(cfg.Getenv); err == nil {
				err = backend.CheckAgent(agent)
			}
			if err != nil {
				agent.Err = fmt.Errorf("%s: agents.%s: %w", file.Path, name, err)
			}
		}
		if agents[name] = agent; agent.Err != nil && !backend.Temporary {
			return nil, agent.Err
		}
		backend.Snapshots.Pin(a.Base)
	}
	return agents, nil
}
