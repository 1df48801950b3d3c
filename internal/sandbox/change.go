package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"syscall"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// Unpack adds a tar, whose names and links the caller has checked, to a directory of the workspace, which it makes if need
// be. Files and links replace those of the same name, and nothing is written through a link. If it fails, or confirm then
// does, nothing has changed.
func (s *Sandbox) Unpack(ctx context.Context, dir string, writeTar func(io.Writer) error, confirm func() error) error {
	op, err := s.begin(ctx, wire.Request{Op: wire.Unpack, To: []byte(path.Clean(dir))})
	if err != nil {
		return err
	}
	defer op.close()
	out := bufio.NewWriterSize(dataWriter{op}, dataSize)
	if err := cmp.Or(writeTar(out), out.Flush()); err != nil {
		return err
	}
	if err := op.send(wire.End, nil); err != nil {
		return op.broken(err)
	}
	return op.settle(confirm)
}

// Delete deletes a file, a link or a directory of the workspace, which must be empty unless recursive is set. If
// confirm then fails, it is put back.
func (s *Sandbox) Delete(ctx context.Context, name string, recursive bool, confirm func() error) error {
	return s.change(ctx, wire.Request{Op: wire.Delete, From: []byte(path.Clean(name)), Force: recursive}, confirm)
}

// Rename moves an entry within the workspace, and makes the directories above its new name. With overwrite, a file or
// a link may replace another. If confirm then fails, all is put back.
func (s *Sandbox) Rename(ctx context.Context, from, to string, overwrite bool, confirm func() error) error {
	return s.change(ctx, wire.Request{Op: wire.Rename, From: []byte(path.Clean(from)), To: []byte(path.Clean(to)), Force: overwrite}, confirm)
}

func (s *Sandbox) change(ctx context.Context, req wire.Request, confirm func() error) error {
	op, err := s.begin(ctx, req)
	if err != nil {
		return err
	}
	defer op.close()
	return op.settle(confirm)
}

// settle waits for the guest to make a change, however long that takes, and has it kept unless confirm, which may be nil, fails.
func (op *operation) settle(confirm func() error) error {
	_, err := op.relay(op.Receive, nil, nil)
	if errors.Is(err, syscall.EEXIST) {
		return fault.Conflict.New("path_conflict", "Nothing was changed, since %s.", err)
	}
	if err != nil {
		return err
	}
	if !op.unwatch() { // From here on only confirm decides, so that what it has saved is not undone.
		return context.Cause(op.ctx)
	}
	if confirm != nil {
		if err := confirm(); err != nil {
			return err
		}
	}
	if err := op.send(wire.End, nil); err != nil {
		return op.broken(err)
	}
	return nil
}

const dataSize = 64 << 10

// A dataWriter sends each write, of up to a frame's size, as a Data frame.
type dataWriter struct{ op *operation }

func (w dataWriter) Write(p []byte) (int, error) {
	if err := w.op.send(wire.Data, p); err != nil {
		return 0, w.op.broken(err)
	}
	return len(p), nil
}
