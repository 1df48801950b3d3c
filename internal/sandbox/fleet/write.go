package fleet

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/media"
	"github.com/berth/berth/internal/storage/fs/space"
)

// MaxFile is the most bytes of one file that a client sends.
const MaxFile = 1 << 30

// A client's write is refused before it takes a sandbox over its disk limit, which would stop the sandbox.
const (
	// checkEvery is the number of bytes between two checks. A smaller write is always attempted, since it may be what frees space.
	checkEvery = 2 << 20
	// roomAhead is what must fit at each check: the bytes until the next one, plus those still in flight to the sandbox.
	roomAhead = 4 * checkEvery
)

// A Write is one request's changes to a sandbox's files. Either all of them are kept, or none.
type Write struct {
	lease     *Lease
	budget    *space.Budget // of the server's disk
	unchecked int64         // bytes since the sandbox's limit was last checked
	paths     []string
	persisted int // how many of paths are durable
	undo      []func(context.Context) error
	old       *space.Spool // the previous content of replaced files
}

// Write calls change to write files in a woken sandbox, and returns once they are durable. On failure, the files are rolled back.
func (l *Lease) Write(ctx context.Context, change func(*Write) error) error {
	w := &Write{lease: l, budget: l.fleet.cfg.Disk.Budget(), old: l.fleet.NewSpool()}
	defer w.old.Close()
	err := change(w)
	if err == nil {
		err = w.Persist(ctx)
	}
	if err != nil {
		w.rollBack(ctx)
	}
	return err
}

// NewSpool returns a temporary file on the server's disk for up to [MaxFile] bytes on their way to a sandbox.
func (f *Fleet) NewSpool() *space.Spool { return f.cfg.Disk.NewSpool(f.cfg.Scratch, MaxFile) }

// NewSpool is [Fleet.NewSpool].
func (l *Lease) NewSpool() *space.Spool { return l.fleet.NewSpool() }

// CheckRoom returns an error if a write of so many bytes would take a sandbox that has been woken over its disk limit.
func (l *Lease) CheckRoom(bytes int64) error {
	if bytes < checkEvery {
		return nil
	}
	return l.guard.CheckRoom(0, bytes+roomAhead)
}

// metered wraps content in a reader that fails once the sandbox or the server runs out of disk space.
func (w *Write) metered(content io.Reader) io.Reader {
	return io.TeeReader(w.budget.Reader(content), roomCheck{w})
}

type roomCheck struct{ w *Write }

func (c roomCheck) Write(p []byte) (int, error) {
	if c.w.unchecked += int64(len(p)); c.w.unchecked < checkEvery {
		return len(p), nil
	}
	written := c.w.unchecked
	c.w.unchecked = 0
	return len(p), c.w.lease.guard.CheckRoom(written, roomAhead)
}

// Persist makes the files written so far durable. A later error in the Write still rolls them back.
func (w *Write) Persist(ctx context.Context) error {
	fresh := w.paths[w.persisted:]
	if w.persisted = len(w.paths); len(fresh) == 0 {
		return nil
	}
	return w.lease.Persist(ctx, fresh...)
}

// rollBack undoes what it can. It cannot if the sandbox has been stopped.
func (w *Write) rollBack(ctx context.Context) {
	for _, undo := range slices.Backward(w.undo) {
		_ = undo(context.WithoutCancel(ctx))
	}
}

// Replace is [sandbox.Sandbox.WriteFile] with rollback. One Write can restore at most [MaxFile] bytes of replaced files.
func (w *Write) Replace(ctx context.Context, path string, content io.Reader, mode fs.FileMode) error {
	return w.ReplaceIf(ctx, path, content, mode, sandbox.Condition{})
}

// ReplaceIf is Replace with a condition.
func (w *Write) ReplaceIf(ctx context.Context, path string, content io.Reader, mode fs.FileMode, c sandbox.Condition) error {
	undo, err := w.backUp(ctx, path)
	if err == nil {
		err = w.lease.WriteFileIf(ctx, path, w.metered(content), mode, c)
	}
	if err == nil {
		w.paths, w.undo = append(w.paths, path), append(w.undo, undo)
	}
	return err
}

// backUp returns a function that restores path to its current state.
func (w *Write) backUp(ctx context.Context, path string) (undo func(context.Context) error, _ error) {
	nothing := func(context.Context) error { return nil }
	old, err := w.lease.Open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return func(ctx context.Context) error { return w.lease.Remove(ctx, path) }, nil
	}
	if _, inside := errors.AsType[*sandbox.Error](err); inside {
		return nothing, nil // The write that follows reports a better error.
	}
	if err != nil {
		return nil, err
	}
	defer old.Close()
	if old.Size > w.old.Room() {
		return nothing, nil
	}
	content, err := w.old.Add(old)
	return func(ctx context.Context) error { return w.lease.WriteFile(ctx, path, content, old.Mode) }, err
}

// Include adds a path that the caller created by other means to those that are persisted.
func (w *Write) Include(path string) { w.paths = append(w.paths, path) }

// An Upload is a file that has been added.
type Upload struct {
	Path      string
	Size      int64
	MediaType string
}

// Add stores a file of up to [MaxFile] bytes at path, or if that is taken, with a number before its name.
func (w *Write) Add(ctx context.Context, path string, content io.Reader) (Upload, error) {
	return w.add(ctx, path, content, false)
}

// AddOrReuse is Add, but reuses an identical file under one of the candidate names. One Write reuses each file at most once.
func (w *Write) AddOrReuse(ctx context.Context, path string, content io.Reader) (Upload, error) {
	return w.add(ctx, path, content, true)
}

func (w *Write) add(ctx context.Context, path string, content io.Reader, reuse bool) (Upload, error) {
	seen := new(head)
	made, isNew, err := w.lease.CreateFile(ctx, path, io.TeeReader(http.MaxBytesReader(nil, io.NopCloser(w.metered(content)), MaxFile), seen), reuse, w.paths...)
	if err != nil {
		return Upload{}, err
	}
	if w.Include(made); isNew {
		w.undo = append(w.undo, func(ctx context.Context) error { return w.lease.Remove(ctx, made) })
	}
	return Upload{made, seen.size, media.Type(made, seen.bytes)}, nil
}

// head counts the bytes written to it, and keeps enough of them to detect the media type.
type head struct {
	bytes []byte
	size  int64
}

func (h *head) Write(p []byte) (int, error) {
	h.bytes, h.size = append(h.bytes, p[:min(len(p), media.SniffSize-len(h.bytes))]...), h.size+int64(len(p))
	return len(p), nil
}
