package server

import (
	"cmp"
	"fmt"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/catalog"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
)

// addAgents reads and checks berth.toml's agents. An invalid one fails "berth serve", but a temporary server fails only if it is used.
func (s *Server) addAgents(b services) error {
	file := s.cfg.File
	for _, name := range file.AgentNames() {
		agent, err := s.readAgent(name, b.chats)
		if agent.Err = err; err != nil && !s.cfg.Temporary {
			return err
		}
		b.agents.ByName[name] = agent
		b.snapshots.Pin(file.Agents[name].Base)
	}
	return nil
}

// readAgent returns a non-nil agent even on error, so that the error can be stored in it.
func (s *Server) readAgent(name string, chats *chat.Service) (*catalog.Agent, error) {
	file := s.cfg.File
	steps, err := file.Build(name)
	if err != nil {
		return new(catalog.Agent), err
	}
	wire, err := file.Agents[name].Chat(s.cfg.Getenv)
	opts, limits := api.ChatOptions(wire), file.Agents[name].Limits
	agent := &catalog.Agent{
		Build: api.BuildRequest(steps), Model: opts.Model, Effort: opts.Effort, Env: opts.Env, Network: opts.Network, Tools: opts.Tools, Services: opts.Services,
		Provider: opts.Provider, Approvals: wire.Approvals == berth.ApprovalsAlways, Rules: opts.Rules, Budget: opts.Budget,
		TurnTimeout: limits.TurnTimeout.Duration, StallTimeout: limits.StallTimeout.Duration, CallTimeout: limits.CallTimeout.Duration,
	}
	if err = cmp.Or(err, chats.CheckAgent(agent)); err != nil {
		return agent, fmt.Errorf("%s: agents.%s: %w", file.Path, name, err)
	}
	return agent, nil
}
