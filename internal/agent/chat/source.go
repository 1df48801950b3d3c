package chat

import (
	"context"
	"log/slog"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/source"
)

// maxStoredProgress is how many of a fetch's lines a chat's log keeps.
const maxStoredProgress = 50

// createWithSource fetches o's source into c's new sandbox, and only then stores c. So no request, and no crash, meets half a checkout.
// The fetch's events are added to log, with which the chat's begins.
func (s *Service) createWithSource(ctx context.Context, c *Chat, o Options, log []event.Data) error {
	lease, err := s.cfg.Fleet.Acquire(c.asUser(ctx), c.SandboxID, fleet.Command)
	if err != nil {
		return err
	}
	defer lease.Release()
	job := source.Job{Source: *o.Source, Network: s.cfg.Gateway.Network, Access: c.Settings.access(), Progress: func(text string, final bool) {
		if final && len(log) < maxStoredProgress {
			log = append(log, event.SourceProgress{Text: text})
		}
		if o.Progress != nil {
			o.Progress(event.SourceProgress{Text: text})
		}
	}}
	commit, err := job.Run(ctx, lease)
	if err != nil {
		return err
	}
	if err := checkDir(ctx, lease, c.Settings.Dir); err != nil {
		return err
	}
	logging, err := s.cfg.Fleet.Acquire(ctx, c.SandboxID, fleet.Report) // A first turn waits for these events.
	if err != nil {
		return err
	}
	defer logging.Release()
	if err := s.storeWithFiles(ctx, c, lease); err != nil {
		return err
	}
	fetched := event.SourceFetched{Source: o.Source.String(), Commit: commit}
	if err := s.log.Append(context.WithoutCancel(ctx), c.Key, append(log, fetched)...); err != nil {
		slog.Warn("cannot store the events of a chat's source", "chat", c.ID, "error", err) // The chat itself is whole.
	}
	return nil
}

// checkDir refuses a working directory that a source has not brought, which is likely a typing error.
func checkDir(ctx context.Context, lease *fleet.Lease, dir string) error {
	if dir == "" {
		return nil
	}
	code, err := lease.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", `[ -d "$0" ]`, dir}})
	if err == nil && code != 0 {
		return fault.Invalid.New("source_failed", "cwd: the source has no directory %.200q.", dir)
	}
	return err
}
