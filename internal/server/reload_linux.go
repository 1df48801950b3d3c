package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/catalog"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/server/config"
)

// reloadAgents implements [Server.Reload].
func (s *Server) reloadAgents(ctx context.Context, b services) (berth.Reloaded, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	host, env, err := s.cfg.reread()
	if err != nil {
		return berth.Reloaded{}, badFile(err, nil)
	}
	result := berth.Reloaded{Path: host.File.Resolve(filepath.Base(host.File.Path)), Agents: []berth.AgentChange{}, Warnings: s.cfg.needRestart(host.File, env)}
	file, invalid, err := b.readAgents(ctx, host)
	if err = errors.Join(joinByName(invalid), err); err != nil {
		return berth.Reloaded{}, badFile(err, result.Warnings)
	}
	outcomes, err := s.takeUp(ctx, b, file)
	if err != nil {
		return berth.Reloaded{}, err
	}
	s.host.Store(host)
	if len(result.Warnings) == 0 {
		s.Dir.MarkCurrent()
	}
	for _, o := range outcomes {
		result.Agents = append(result.Agents, berth.AgentChange{Name: o.Name, Change: string(o.Change), Version: o.Version})
		if ctx := tenant.With(ctx, tenant.Operator); o.Change == catalog.Removed {
			b.accounts.Record(ctx, "agent.deleted", o.Name, "from berth.toml")
		} else if o.Change != catalog.Unchanged {
			b.accounts.Record(ctx, "agent.updated", o.Name, fmt.Sprint("version ", o.Version, ", from berth.toml"))
		}
	}
	return result, nil
}

func badFile(cause error, warnings []string) error {
	return fault.Unconfigured.New("invalid_config", "%s\nNothing has changed.", strings.Join(append([]string{cause.Error()}, warnings...), "\n"))
}

// reread reads berth.toml and its .env as they are now. As at the start, the environment wins over .env.
func (cfg Config) reread() (_ *config.Host, env map[string]string, _ error) {
	if cfg.File.Path == "" {
		return nil, nil, errors.New("the server was started with no berth.toml")
	}
	file, err := config.Load(cfg.File.Path)
	if err == nil {
		env, err = file.Env()
	}
	if err == nil && cfg.CheckTrust != nil {
		err = cfg.CheckTrust(file, env)
	}
	return &config.Host{File: file, Getenv: func(name string) string {
		if value := cfg.Getenv(name); value != "" && cfg.DotEnv[name] == "" {
			return value
		}
		return env[name]
	}}, env, err
}

// needRestart returns a warning for each changed setting that a reload does not take up.
func (cfg Config) needRestart(file *config.File, env map[string]string) (warnings []string) {
	for _, table := range cfg.File.ChangedTables(file) {
		if table != "agents" && table != "runtimes" {
			warnings = append(warnings, fmt.Sprintf("[%s] has changed, which takes a restart.", table))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fromEnvironment := cfg.Getenv(name) != "" && cfg.DotEnv[name] == ""
		if !fromEnvironment && env[name] != cfg.DotEnv[name] && file.ReadsAtStart(name) {
			warnings = append(warnings, fmt.Sprintf("%s has changed in %s, which takes a restart.", name, file.EnvPath()))
		}
	}
	return warnings
}
