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

// openFleet returns the fleet, whose sandboxes have the limits of opts.
func (s *server) openFleet(ctx context.Context, opts options, cfg fleet.Config) (_ *fleet.Fleet, err error) {
	limits := sandboxLimits(opts, string(s.dir))
	limits.Discard = cfg.Trash.Put
	if cfg.Limits, err = limit.Open(limits); err != nil {
		return nil, err
	}
	s.own(func() { _ = cfg.Limits.Close() }) // The next start sweeps what is left.
	if !opts.temporary {
		for _, gap := range cfg.Limits.Unenforced() {
			slog.Warn(gap)
		}
	}
	sandboxes, err := fleet.Open(ctx, cfg)
	if err == nil {
		s.own(sandboxes.Close)
	}
	return sandboxes, err
}
