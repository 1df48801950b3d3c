package server

import (
	"context"
	"log/slog"

	"github.com/berth/berth/internal/cgroup"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/limit"
)

// sandboxLimits returns the limits of cfg, for a server that holds dir.
func sandboxLimits(cfg Config, dir string) limit.Config {
	return limit.Config{
		Limits: cgroup.Limits{Memory: megabytes(cfg.SandboxMemory), CPUs: cfg.SandboxCPUs, Processes: cfg.SandboxProcesses},
		Disk:   megabytes(cfg.SandboxDisk), Dir: dir,
	}
}

// enterScope gets this process a cgroup that can hold the limits of cfg, if it needs one and systemd gives it.
func enterScope(ctx context.Context, cfg Config) (done func()) {
	done, err := cgroup.EnterScope(ctx, sandboxLimits(cfg, "").Limits)
	if err != nil && !cfg.Temporary {
		slog.Info("cannot get a cgroup for the sandboxes", "error", err)
	}
	return done
}

// openFleet returns the fleet, whose sandboxes have the server's limits.
func (s *Server) openFleet(ctx context.Context, cfg fleet.Config) (_ *fleet.Fleet, err error) {
	limits := sandboxLimits(s.cfg, string(s.Dir))
	limits.Discard = cfg.Trash.Put
	if cfg.Limits, err = limit.Open(limits); err != nil {
		return nil, err
	}
	s.own(func() { _ = cfg.Limits.Close() }) // The next start sweeps what is left.
	if !s.cfg.Temporary {
		for _, line := range cfg.Limits.Watched() {
			slog.Info(line)
		}
	}
	sandboxes, err := fleet.Open(ctx, cfg)
	if err == nil {
		s.own(sandboxes.Close)
	}
	return sandboxes, err
}
