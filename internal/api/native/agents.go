package native

import (
	"cmp"
	"net/http"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/api"
)

func (s *server) agentRoutes() []route {
	return []route{
		{pattern: "GET /v1/agents", id: "listAgents", summary: "List the named agents", handler: s.listAgents, reply: agentList{}},
		{
			pattern: "POST /v1/agents/{name}/build", id: "buildAgent", summary: "Build a named agent, and stream the log",
			handler: s.buildAgent, guard: s.AdminOnly, body: agentBuildOptions{}, reply: lines{berth.BuildEvent{}},
		},
	}
}

func (s *server) listAgents(w http.ResponseWriter, _ *http.Request) error {
	return api.Reply(w, agentList{Agents: api.Each(s.Agents.Names(), func(name string) berth.AgentInfo {
		a := s.Agents.ByName[name]
		return berth.AgentInfo{Name: name, Origin: "file", AgentVersion: berth.AgentVersion{
			CLI: berth.CLI(a.Build.CLI), Provider: a.Provider, Model: a.Model, Steps: len(a.Build.Steps), SnapshotID: a.SnapshotID(),
		}}
	})}, nil)
}

func (s *server) buildAgent(w http.ResponseWriter, r *http.Request) error {
	var opts agentBuildOptions
	a, err := s.Agents.Get(r.PathValue("name"))
	if err := cmp.Or(err, s.readBody(w, r, &opts)); err != nil {
		return err
	}
	return s.streamBuild(w, r, func(log func(build.Entry)) (build.Result, error) {
		return s.Agents.Build(r.Context(), a, opts.NoCache, log)
	})
}
