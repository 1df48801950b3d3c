package chat

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/eventlog"
	"github.com/berth/berth/internal/store"
)

// A filesOf returns a snapshot of a sandbox.
type filesOf func(ctx context.Context, sandboxID string) (store.Snapshot, error)

// checkpoint saves the chat's files, and adds them and their artifacts to a
// turn's ending. A turn whose files cannot be saved has failed.
func (s *Service) checkpoint(ctx context.Context, c Chat, turn store.Turn, files filesOf, end *eventlog.Ending) {
	snap, err := files(ctx, c.SandboxID)
	if err != nil {
		failure := describe(err)
		if failure.Message += " This turn's files could not be saved."; end.Finished.Error != nil && end.Finished.Error.Code != failure.Code {
			failure.Message += " Before that: " + end.Finished.Error.Message
		}
		end.Finished.Status, end.Finished.Error, end.Finished.FinishReason = event.Failed, failure, ""
		return
	}
	end.Outcome.Snapshot, end.Finished.SnapshotID = snap, snap.ID
	if end.Before, err = s.artifacts(ctx, c, turn, snap); err != nil {
		end.Before = append(end.Before, event.Notice{Level: event.Warning, Text: "Not all artifacts are listed. " + describe(err).Message})
	}
}

// saveStart returns a snapshot of the files if the app has changed them since
// the turn before, so that running this turn again does not lose that. Files
// that cannot be saved are no reason to refuse the turn, which may mend them.
func (t *turn) saveStart(ctx context.Context) store.Snapshot {
	touched := t.live.Touched.Swap(false)
	if r := t.live.Resident(); !touched && r != nil && r.ChatKey != "" {
		return store.Snapshot{}
	}
	_, parent, err := t.lastSaved(ctx, t.chat, t.record.Parent)
	now, err2 := t.cfg.Fleet.Head(ctx, t.chat.SandboxID)
	if touched { // Otherwise what changed was saved when the sandbox was parked.
		t.awaitWarm(ctx, t.chat.SandboxID) // A CLI that is starting has half-written files.
		now, err2 = t.cfg.Fleet.Checkpoint(ctx, t.chat.SandboxID)
	}
	if err != nil || err2 != nil || now.Checkpoint == parent.Checkpoint {
		return store.Snapshot{}
	}
	return now
}
