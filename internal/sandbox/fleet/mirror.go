package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/limit"
)

// A Mirror is a throwaway sandbox that shows an instance's files, and cannot change them: see [sandbox.Spec.Mirror].
// It goes out through the instance's gateway link, and has processes, a loopback and limits of its own.
type Mirror struct {
	*sandbox.Sandbox

	machine *machine
	dir     string
	guard   *limit.Guard
	serving sync.WaitGroup
}

// Mirror starts a mirror of the instance, which can have one at a time. It must be closed before the instance
// stops, as a [Resident] is.
func (i *Instance) Mirror(ctx context.Context) (*Mirror, error) {
	spec := i.spec.Mirror()
	if err := i.machine.Trash.Put(spec.Dir); err != nil { // The last one's Close may have failed to.
		return nil, err
	}
	box, guard, err := i.machine.launch(ctx, spec, i.resources)
	if err != nil {
		return nil, err
	}
	m := &Mirror{Sandbox: box, machine: i.machine, dir: spec.Dir, guard: guard}
	guard.Watch(box, func() {})
	m.serving.Go(func() { i.Link.Accept(box.Gateway()) })
	return m, nil
}

// Breach returns the limit that the mirror has run into, if any. It has then been stopped.
func (m *Mirror) Breach() error { return m.guard.Breach() }

// Close ends the mirror's processes, and throws away what they have written.
func (m *Mirror) Close() {
	_ = m.Sandbox.Close() // If it had died, its user has been told.
	m.serving.Wait()
	if err := errors.Join(m.guard.Close(), m.machine.Trash.Put(m.dir)); err != nil {
		slog.Warn("cannot clear away a sandbox's mirror", "error", err)
	}
}
