package standalone

import (
	"context"
	"errors"
	"sync/atomic"
	"syscall"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
)

var (
	errNoInput = fault.Invalid.New("command_stdin_unavailable", "The command's standard input is closed, or it was started with none.")
	errEnded   = fault.NotFound.New("command_not_found", "The command has ended, and takes no more input.")
)

// An Input is a command's standard input. It counts its bytes, so that a write whose reply was lost can be repeated.
type Input struct {
	proc    *sandbox.Process
	written atomic.Int64
	turn    chan struct{} // held during a write; it guards closed
	closed  bool
}

func newInput(proc *sandbox.Process, open bool) *Input {
	if !open {
		_ = proc.Stdin.Close() // If this fails, so does the command.
	}
	return &Input{proc: proc, turn: make(chan struct{}, 1), closed: !open}
}

// An InputWrite is data for a command's input.
type InputWrite struct {
	Data []byte
	// Offset, if set, is where in the input Data begins. What the command already has is left out.
	Offset *int64
	Close  bool // after Data
}

// Written returns how many bytes the command's pipe has taken.
func (in *Input) Written() int64 { return in.written.Load() }

// Write waits while the command is slow to read. If ctx ends first it returns ctx's error, and part may have been written.
func (in *Input) Write(ctx context.Context, w InputWrite) error {
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-in.proc.Done():
		return errEnded
	default:
	}
	if w.Offset != nil {
		repeated := in.Written() - *w.Offset
		if *w.Offset < 0 || repeated < 0 {
			return fault.Conflict.New("command_stdin_offset", "offset must be from 0 to %d, the bytes that the command has been given.", in.Written())
		}
		w.Data = w.Data[min(repeated, int64(len(w.Data))):]
	}
	if err := in.send(ctx, w.Data); err != nil || !w.Close {
		return err
	}
	_, in.closed = in.proc.Stdin.Close(), true
	return nil
}

func (in *Input) send(ctx context.Context, data []byte) error {
	for len(data) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		if in.closed {
			return errNoInput
		}
		n, err := in.proc.Feed(data)
		switch {
		case errors.Is(err, syscall.EPIPE):
			return errNoInput
		case err != nil:
			return errEnded
		}
		in.written.Add(int64(n))
		data = data[n:]
	}
	return nil
}
