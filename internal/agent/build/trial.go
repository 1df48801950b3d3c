package build

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/snapshot"
)

// try starts a sandbox on a new base, and warns if Node.js does not run there.
func (b Base) try(ctx context.Context, writer *snapshot.Writer, content db.Content) error {
	box, err := sandbox.Start(ctx, b.Runtime, fleet.Spec(b.Snapshots, content, writer.Scratch()))
	if err != nil {
		return explainStart(err, content)
	}
	probe := fmt.Sprintf("process.exitCode = Number(parseInt(process.versions.node) < %d)", minNode)
	if code, err := box.Run(ctx, sandbox.Command{Args: []string{"node", "-e", probe}}); ctx.Err() == nil && (err != nil || code != 0) {
		b.Progress(fmt.Sprintf("Warning: no Node.js %d or later runs on this base, and CLIs written in JavaScript need it. "+
			"Use an image that has it, or install it in a step", minNode))
	}
	return errors.Join(box.Close(), context.Cause(ctx))
}

// explainStart adds the likely cause when no sandbox starts on an image. The
// guest is this program, and of a missing loader the kernel says only "no such file".
func explainStart(err error, base db.Content) error {
	if base.HostUsr != "" || len(libraries("/proc/self/exe")) == 0 {
		return err
	}
	return fmt.Errorf("%w\nThis berth is not a static binary, so it needs a C library like the host's. "+
		"If the image lacks one, build berth with CGO_ENABLED=0", err)
}
