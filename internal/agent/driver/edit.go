package driver

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/edit"
	"github.com/berth/berth/internal/sandbox"
)

// An Edit is one that has started and not finished. What a CLI reports of an edit lacks an overwritten file, modes or
// line endings. So its driver holds it back, reads the files, and works out the diff.
type Edit struct {
	event.ToolStarted
	Files []edit.File // as they were before; nil if any could not be read
}

// Correction returns the diff of what the edit has done, unless that is what its start showed.
func (e Edit) Correction(ctx context.Context, box *sandbox.Sandbox) string {
	if made := edit.Made(ctx, box, e.Files...); made != e.Diff {
		return made
	}
	return ""
}
