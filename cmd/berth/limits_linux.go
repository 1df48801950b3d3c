package main

import (
	"context"

	"github.com/berth/berth/internal/fleet"
)

// openFleet returns the fleet, whose sandboxes have the limits of opts.
func (s *server) openFleet(ctx context.Context, _ options, cfg fleet.Config) (*fleet.Fleet, error) {
	sandboxes, err := fleet.Open(ctx, cfg)
	if err == nil {
		s.own(sandboxes.Close)
	}
	return sandboxes, err
}
