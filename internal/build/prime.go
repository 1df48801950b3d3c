package build

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/store"
)

// prime completes a base with a layer of what its CLIs would otherwise make at
// their first start in every sandbox. A CLI that cannot run there is only slower.
func (b Base) prime(ctx context.Context, hold *snapshot.Hold, content *store.Content) error {
	dir := hold.Scratch()
	box, err := sandbox.Start(ctx, b.Runtime, b.Snapshots.SpecOf(*content, dir))
	if err != nil {
		return err
	}
	probe := fmt.Sprintf("process.exitCode = Number(parseInt(process.versions.node) < %d)", minNode)
	if code, err := box.Run(ctx, sandbox.Command{Args: []string{"node", "-e", probe}}); ctx.Err() == nil && (err != nil || code != 0) {
		b.Progress(fmt.Sprintf("Warning: no Node.js %d or later runs on this base, and CLIs written in JavaScript need it. "+
			"Use an image that has it, or install it in a step", minNode))
	}
	for _, cli := range b.CLIs {
		if cli.Prime != "" {
			_, _ = box.Run(ctx, sandbox.Command{Args: []string{"sh", "-ec", cli.Prime}})
		}
	}
	if err := errors.Join(box.Close(), context.Cause(ctx)); err != nil {
		return err
	}
	primed, err := hold.Seal(sandbox.Upper(dir))
	content.Layers = append(content.Layers, primed)
	content.BaseLayers = len(content.Layers)
	return err
}
