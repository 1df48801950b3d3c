package main

import (
	"context"
	"log/slog"

	"github.com/berth/berth/internal/cgroup"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/limit"
)

// sandboxLimits returns the limits of opts, for a server that holds dir.
func sandboxLimits(opts options, dir string) limit.Config {
	return limit.Config{
		Limits: cgroup.Limits{Memory: megabytes(opts.sandboxMemory), CPUs: opts.sandboxCPUs, Processes: opts.sandboxProcesses},
		Disk:   megabytes(opts.sandboxDisk), Dir: dir,
	}
}

// enterScope gets this process a cgroup that can hold the limits of opts, if it needs one and systemd gives it.
func enterScope(ctx context.Context, opts options) (done func()) {
	done, err := cgroup.EnterScope(ctx, sandboxLimits(opts, "").Limits)
	if err != nil && !opts.temporary {
		slog.Info("cannot get a cgroup for the sandboxes", "error", err)
	}
	return done
}

// openFleet returns the fleet, whose sandboxes have the limits of opts.
func (s *server) openFleet(ctx context.Context, opts options, cfg fleet.Config) (_ *fleet.Fleet, err error) {
	limits := sandboxLimits(opts, string(s.dir))
	limits.Discard = cfg.Trash.Put
	if cfg.Limits, err = limit.Open(limits); err != nil {
		return nil, err
	}
	s.own(func() { _ = cfg.Limits.Close() }) // The next start sweeps what is left.
	if !opts.temporary {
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
