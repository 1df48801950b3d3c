package main

import (
	"context"
	"errors"
	"log/slog"
	"os"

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
			slog.Warn(gap.String())
		}
	}
	sandboxes, err := fleet.Open(ctx, cfg)
	if err == nil {
		s.own(sandboxes.Close)
	}
	return sandboxes, err
}

// checkLimits tries them as a server would that was started like this process.
func checkLimits(opts options) (string, error) {
	dir, err := os.MkdirTemp("", "berth-doctor") // not the data directory, whose cgroups may be in use
	if err != nil {
		return "", err
	}
	defer os.Remove(dir) //nolint:errcheck // The verdict is about the limits.
	keeper, err := limit.Open(sandboxLimits(opts, dir))
	if err != nil {
		return "", err
	}
	for _, gap := range keeper.Unenforced() {
		err = errors.Join(err, errors.New(gap.String()))
	}
	return "all that are set can be enforced", errors.Join(err, keeper.Close())
}
