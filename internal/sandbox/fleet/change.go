package fleet

import (
	"cmp"
	"context"
	"io"

	"github.com/berth/berth/internal/sandbox"
)

// Unpack is [sandbox.Sandbox.Unpack] for a woken sandbox, within its disk limit and the server's free space. Unless
// the sandbox is a build's, it returns once the files are durable.
func (l *Lease) Unpack(ctx context.Context, dir string, archive *io.SectionReader, stripTop bool) error {
	opts := sandbox.UnpackOptions{StripTop: stripTop, Admit: func(bytes int64) error {
		return cmp.Or(l.CheckRoom(bytes), l.fleet.cfg.Disk.Budget().Spend(bytes))
	}}
	if !l.slot.isBuild {
		opts.Confirm = func() error { return l.Persist(ctx) }
	}
	return l.Sandbox.Unpack(ctx, dir, archive, opts)
}

// Delete is [sandbox.Sandbox.Delete] for a woken sandbox. It returns once the deletion is durable.
func (l *Lease) Delete(ctx context.Context, name string, recursive bool) error {
	return l.Sandbox.Delete(ctx, name, recursive, func() error { return l.Persist(ctx, name) })
}

// Rename is [sandbox.Sandbox.Rename] for a woken sandbox. It returns once the new name is durable.
func (l *Lease) Rename(ctx context.Context, from, to string, overwrite bool) error {
	return l.Sandbox.Rename(ctx, from, to, overwrite, func() error { return l.Persist(ctx) })
}
