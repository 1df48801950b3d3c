package chat

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/catalog"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// A buildWatch tells a new chat's client of the builds that the chat waits for.
type buildWatch struct {
	tenant string
	report func(event.BuildProgress) // may be nil

	buildID string
	waits   []event.Data // one for each build
}

// see is a [catalog.Watcher]. Of another tenant's build it shows only how far that has come.
func (w *buildWatch) see(v *catalog.Version, entry build.Entry) {
	own, line := v.Tenant == w.tenant, entry.Line
	if entry.ID != "" && own {
		w.buildID = entry.ID
	}
	p := event.BuildProgress{Agent: v.Name, AgentVersion: v.Number, BuildID: w.buildID}
	switch {
	case entry.ID != "":
		p.Text = fmt.Sprintf("Waiting for the build of the agent %q, version %d.", v.Name, v.Number)
		w.waits = append(w.waits, p)
	case line.Kind != db.StepLine:
		return
	case line.Step == 0:
		p.Text = "Importing its image"
	case own:
		p.Text = fmt.Sprintf("Step %d: %s", line.Step, line.Text)
	default:
		p.Text = fmt.Sprint("Step ", line.Step)
	}
	if w.report != nil {
		w.report(p)
	}
}

// storeAfterWaits stores a new chat, whose log begins with the builds that it has waited for.
func (s *Service) storeAfterWaits(ctx context.Context, c *Chat, waits []event.Data) error {
	if len(waits) == 0 {
		return s.cfg.DB.CreateChat(ctx, &c.Chat, db.Snapshot{})
	}
	logging, err := s.cfg.Fleet.Acquire(ctx, c.SandboxID, fleet.Report) // A first turn waits for these events.
	if err != nil {
		return err
	}
	defer logging.Release()
	if err := s.cfg.DB.CreateChat(ctx, &c.Chat, db.Snapshot{}); err != nil {
		return err
	}
	if err := s.log.Append(context.WithoutCancel(ctx), c.Key, waits...); err != nil {
		slog.Warn("cannot store that a chat has waited for a build", "chat", c.ID, "error", err) // The chat itself is whole.
	}
	return nil
}
