package build

import (
	"context"
	"errors"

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
