package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/build/image"
	"github.com/berth/berth/internal/agent/catalog"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/server/config"
)

// define makes a definition of a spec, for the tenant of ctx, and checks it. Without a host, the spec may name nothing of the machine's.
func (b services) define(ctx context.Context, spec berth.AgentSpec, host *config.Host) (catalog.Definition, error) {
	steps, err1 := config.AgentBuild(spec, host)
	chat, err2 := config.AgentChat(spec, host)
	text, err3 := json.Marshal(spec)
	request, opts, limits := api.BuildRequest(steps), api.ChatOptions(chat), spec.Limits
	d := catalog.Definition{Build: request, Spec: text, Defaults: catalog.Defaults{
		CLI: request.CLI, Dir: request.Dir, Instructions: spec.Instructions, Provider: opts.Provider, Model: opts.Model, Effort: opts.Effort,
		Env: opts.Env, Network: opts.Network, Tools: opts.Tools, Services: opts.Services, Skills: opts.Skills,
		Approvals: spec.Approvals == berth.ApprovalsAlways, Rules: opts.Rules, Budget: opts.Budget,
		TurnTimeout: limits.TurnTimeout.Duration, StallTimeout: limits.StallTimeout.Duration, CallTimeout: limits.CallTimeout.Duration,
	}}
	if err := cmp.Or(err1, err2, err3); fault.Code(err) != "" {
		return d, err
	} else if err != nil {
		return d, fault.BadRequest("%v", err)
	}
	if host == nil && image.IsReference(request.Base) { // The host itself fetches or opens an image.
		return d, fault.Forbidden.New("admin_only", "Only the server's admin key can build on an image. Give a snapshot as the base.")
	}
	return d, cmp.Or(b.chats.CheckAgent(ctx, d.Defaults), b.builder.Check(request))
}

// defineForCaller is define for the body of a request, which only the admin key may use to reach the host or to raise a limit.
func (s *Server) defineForCaller(b services) func(context.Context, berth.AgentSpec) (catalog.Definition, error) {
	return func(ctx context.Context, spec berth.AgentSpec) (d catalog.Definition, err error) {
		if api.CallerOf(ctx).IsAdmin() {
			d, err = b.define(ctx, spec, s.host.Load())
		} else if d, err = b.define(ctx, spec, nil); err == nil {
			err = b.chats.CheckAgentLimits(ctx, d.Defaults)
		}
		if base := d.Build.Base; err == nil && base != "" && !image.IsReference(base) {
			_, err = b.snapshots.FindCurrent(ctx, base)
		}
		return d, err
	}
}

// readAgents reads and checks a file's agents and runtimes. It returns those that are valid, and why each other is not.
func (b services) readAgents(ctx context.Context, host *config.Host) (_ catalog.File, invalid map[string]error, _ error) {
	ctx = tenant.With(ctx, tenant.Operator)
	valid, invalid := make(map[string]catalog.Definition), make(map[string]error)
	specs := host.File.RuntimeAgents()
	maps.Copy(specs, host.File.Agents)
	for name, spec := range specs {
		if d, err := b.define(ctx, spec, host); err != nil {
			invalid[name] = fmt.Errorf("%s: %s: %w", host.File.Path, catalog.Table(name), err)
		} else {
			valid[name] = d
		}
	}
	file, err := b.agents.Seal(ctx, host.File.Resolve(filepath.Base(host.File.Path)), valid)
	return file, invalid, err
}

func joinByName(byName map[string]error) (err error) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		err = errors.Join(err, byName[name])
	}
	return err
}

// addAgents takes up berth.toml's agents as the server starts. An invalid one fails "berth serve", but a temporary server fails only if it is used.
func (s *Server) addAgents(ctx context.Context, b services) error {
	host := &config.Host{File: s.cfg.File, Getenv: s.cfg.Getenv}
	s.host.Store(host)
	s.reload = func(ctx context.Context) (berth.Reloaded, error) { return s.reloadAgents(ctx, b) }
	if s.cfg.rejoining { // Its file may be older than a reload.
		return b.agents.ListHosts(ctx)
	}
	file, invalid, err := b.readAgents(ctx, host)
	if b.agents.SetInvalid(invalid); !s.cfg.Temporary {
		err = errors.Join(joinByName(invalid), err)
	}
	if err != nil {
		return err
	}
	if stale, err := s.hasNoNews(ctx, b, file); stale || err != nil {
		return cmp.Or(err, s.keepClustersAgents(ctx, b, file))
	}
	_, err = s.takeUp(ctx, b, file)
	return err
}

// hasNoNews reports whether a node starts with no file, or with the agents that it had before. It must then not undo what another node
// has taken up, by a reload or in a rolling restart.
func (s *Server) hasNoNews(ctx context.Context, b services, file catalog.File) (bool, error) {
	switch {
	case b.alone:
		return false, nil
	case !s.cfg.File.Exists():
		return true, nil
	case s.Dir.AgentsDigest() != file.Digest:
		return false, nil
	}
	return b.agents.Knows(ctx, file)
}

func (s *Server) keepClustersAgents(ctx context.Context, b services, file catalog.File) error {
	outcomes, err := b.agents.Compare(ctx, file)
	if catalog.AnyChange(outcomes) {
		slog.Warn("this node serves the cluster's agents, which are not those of its own file: a reload would take those up", "file", s.cfg.File.Path)
	}
	return cmp.Or(err, b.agents.ListHosts(ctx))
}

func (s *Server) takeUp(ctx context.Context, b services, file catalog.File) ([]catalog.Outcome, error) {
	outcomes, err := b.agents.TakeUp(ctx, file)
	if err == nil && !b.alone {
		err = s.Dir.SetAgentsDigest(file.Digest)
	}
	return outcomes, err
}
