package server

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/catalog"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/configured"
	"github.com/berth/berth/internal/agent/install"
	"github.com/berth/berth/internal/server/config"
	"github.com/berth/berth/internal/server/datadir"
	"github.com/berth/berth/internal/server/trial"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// CLIChecks yields the checks of one CLI, each of which must be run before the next is asked for. They use a server of
// their own, with the scripted model and a temporary data directory, which are gone when the sequence ends.
func CLIChecks(cfg Config, name string) iter.Seq[Check] {
	return func(yield func(Check) bool) {
		t := &cliTrial{cfg: cfg}
		defer t.close()
		// run reports whether the trial can go on.
		run := func(name string, vital bool, f func(context.Context) (string, error)) bool {
			var failed bool
			return yield(Check{Name: name, Run: func(ctx context.Context) (string, error) {
				found, err := f(ctx)
				failed = err != nil && (vital || ctx.Err() != nil)
				return found, err
			}}) && !failed
		}
		if !run("Install", true, func(ctx context.Context) (string, error) { return t.install(ctx, name) }) {
			return
		}
		for goOn, i := run("Server", true, t.open), 0; goOn && i < len(trial.Steps); i++ {
			if step := trial.Steps[i]; t.CLI.Has(step.Needs) {
				goOn = run(step.Name, step.Vital, func(ctx context.Context) (string, error) { return t.Run(ctx, step) })
			} else {
				goOn = yield(noteCheck(step.Name, fmt.Sprintf("not tried, since it lacks the feature %q", step.Needs)))
			}
		}
	}
}

// A cliTrial is a trial with its server.
type cliTrial struct {
	trial.Trial
	cfg    Config
	driver driver.Driver
	dir    string
	server *Server
}

// install finds the CLI, and installs it where the user's servers will find it too.
func (t *cliTrial) install(ctx context.Context, name string) (found string, _ error) {
	cfg, err := t.cfg.withDefaults()
	if err != nil {
		return "", err
	}
	clis := catalog.CLIs{Drivers: cfg.Drivers}
	if name = strings.ToLower(strings.TrimSpace(name)); !clis.Has(name) {
		return "", fmt.Errorf("there is no CLI %.40q: choose from %s, or add one to berth.toml as [clis.NAME]", name, strings.Join(clis.Names(), ", "))
	}
	t.driver = clis.Driver(name)
	t.CLI = t.driver.Info()
	_, t.Configured = t.driver.(configured.Driver)
	err = Install(ctx, t.cfg, []string{name}, func(text string) { found = text })
	if err != nil && t.Configured {
		err = fmt.Errorf("%w\nIn [clis.%s]: check package, and that command begins with one of its programs", err, name)
	}
	return found, err
}

func (t *cliTrial) open(ctx context.Context) (found string, _ error) {
	data, err := datadir.At(t.cfg.DataDir)
	if err != nil {
		return "", err
	}
	if t.dir, err = os.MkdirTemp(nearestDir(data), ".berth-doctor"); err != nil { // Not every filesystem can hold a sandbox.
		return "", err
	}
	cfg := t.serverConfig(t.cfg.cache(data))
	agent, hasAgent := t.agent()
	if hasAgent {
		spec := t.cfg.File.Agents[agent]
		spec.Provider = ""
		cfg.File.Network, cfg.File.Agents = t.cfg.File.Network, map[string]berth.AgentSpec{agent: spec}
	}
	if t.server, err = Open(ctx, cfg); err != nil {
		return "", err
	}
	t.Client, found = berth.NewClient(t.server.URL, t.server.AdminKey), "a temporary one, with the scripted model"
	if !hasAgent {
		return found, nil
	}
	built, err := t.Client.BuildAgent(ctx, agent, berth.AgentBuildOptions{}, nil)
	if t.SnapshotID = built.SnapshotID; err != nil {
		return "", fmt.Errorf("the build of the agent %s: %w", agent, err)
	}
	return found + " and the snapshot of the agent " + agent, nil
}

// agent returns the first of the file's agents that uses a CLI with no package, and whose snapshot must so have its command.
func (t *cliTrial) agent() (string, bool) {
	names := t.cfg.File.AgentNames()
	i := slices.IndexFunc(names, func(name string) bool { return string(t.cfg.File.Agents[name].CLI) == t.CLI.Name })
	if i < 0 || t.CLI.Package != "" {
		return "", false
	}
	return names[i], true
}

// serverConfig returns settings with the user's sandboxes and this CLI, and none of the user's storage, providers, budgets or exporters.
func (t *cliTrial) serverConfig(cache install.Cache) Config {
	user, cfg := t.cfg, DefaultConfig()
	cfg.File = &config.File{Path: user.File.Path}
	cfg.Drivers, cfg.Guest, cfg.Registries, cfg.Version, cfg.Progress = []driver.Driver{t.driver}, user.Guest, user.Registries, user.Version, user.Progress
	cfg.DataDir, cfg.Listen, cfg.Temporary, cfg.Scripted, cfg.PoolMemory = t.dir, "127.0.0.1:0", true, true, 0
	cfg.Runtime, cfg.SandboxMemory, cfg.SandboxCPUs, cfg.SandboxProcesses = user.Runtime, user.SandboxMemory, user.SandboxCPUs, user.SandboxProcesses
	cfg.Getenv = func(name string) string {
		switch {
		case name == "BERTH_CACHE_DIR":
			return string(cache)
		case strings.HasPrefix(name, "BERTH_"), strings.HasPrefix(name, "OTEL_"), name == "SANDBOX_SNAPSHOT_ID":
			return ""
		}
		return user.Getenv(name) // An agent's build may need a token.
	}
	return cfg
}

func (t *cliTrial) close() {
	if t.server != nil {
		none, cancel := context.WithCancel(context.Background())
		cancel()
		t.server.Close(none)
	}
	if t.dir == "" {
		return
	}
	if err := layer.Remove(t.dir); err != nil {
		slog.Warn("cannot remove the temporary data directory", "path", t.dir, "error", err)
	}
}
