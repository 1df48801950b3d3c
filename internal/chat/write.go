package chat

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"

	"github.com/berth/berth/internal/media"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/space"
)

// A Write is one request's changes to a sandbox's files. Either all of them last, or none.
type Write struct {
	box    *sandbox.Sandbox
	budget *space.Budget // of the server's disk
	room   roomCheck     // of the sandbox's limit
	paths  []string
	undo   []func(context.Context) error
	old    spool // what the files that it has replaced held
}

// Write has change write files in a sandbox that the caller has acquired, and returns
// once they would outlast a power loss. If that fails, the files are as they were.
func (s *Service) Write(ctx context.Context, sandboxID string, box *sandbox.Sandbox, change func(*Write) error) error {
	w := s.newWrite(sandboxID, box)
	defer w.old.close()
	err := change(w)
	if err == nil {
		err = s.persist(ctx, sandboxID, w)
	}
	if err != nil {
		w.rollBack(ctx)
	}
	return err
}

func (s *Service) newWrite(sandboxID string, box *sandbox.Sandbox) *Write {
	room := roomCheck{fits: func(written int64) error { return s.cfg.Fleet.CheckRoom(sandboxID, written, roomAhead) }}
	return &Write{box: box, budget: s.cfg.Disk.Budget(), room: room, old: s.newSpool()}
}

// metered returns content, made to fail once either the sandbox or the server has no room for more.
func (w *Write) metered(content io.Reader) io.Reader {
	return io.TeeReader(w.budget.Reader(content), &w.room)
}

func (s *Service) persist(ctx context.Context, sandboxID string, w *Write) error {
	if len(w.paths) == 0 {
		return nil
	}
	return s.cfg.Fleet.Persist(ctx, sandboxID, w.paths...)
}

// rollBack undoes what it can. It cannot if the sandbox has been stopped.
func (w *Write) rollBack(ctx context.Context) {
	for _, undo := range slices.Backward(w.undo) {
		_ = undo(context.WithoutCancel(ctx))
	}
}

// Replace is [sandbox.Sandbox.WriteFile]. Of the files that one Write replaces, it can put back [MaxUpload] bytes.
func (w *Write) Replace(ctx context.Context, path string, content io.Reader, mode fs.FileMode) error {
	undo, err := w.backUp(ctx, path)
	if err == nil {
		err = w.box.WriteFile(ctx, path, w.metered(content), mode)
	}
	if err == nil {
		w.paths, w.undo = append(w.paths, path), append(w.undo, undo)
	}
	return err
}

// backUp returns what makes a path as it is now.
func (w *Write) backUp(ctx context.Context, path string) (undo func(context.Context) error, _ error) {
	nothing := func(context.Context) error { return nil }
	old, err := w.box.Open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return func(ctx context.Context) error { return w.box.Remove(ctx, path) }, nil
	}
	if _, inside := errors.AsType[*sandbox.Error](err); inside {
		return nothing, nil // The write has better words for it.
	}
	if err != nil {
		return nil, err
	}
	defer old.Close()
	if old.Size > w.old.room() {
		return nothing, nil
	}
	content, err := w.old.add(old)
	return func(ctx context.Context) error { return w.box.WriteFile(ctx, path, content, old.Mode) }, err
}

// Include makes a path that the caller has made by other means last too.
func (w *Write) Include(path string) { w.paths = append(w.paths, path) }

// An Upload is a file that has been added.
type Upload struct {
	Path      string
	Size      int64
	MediaType string
}

// Add stores a file of up to [MaxUpload] bytes at path, or if that is taken, with a number before its name.
func (w *Write) Add(ctx context.Context, path string, content io.Reader) (Upload, error) {
	return w.add(ctx, path, content, false)
}

// add is Add. With reuse, a file that has one of those names and the same bytes will do, once.
func (w *Write) add(ctx context.Context, path string, content io.Reader, reuse bool) (Upload, error) {
	seen := new(head)
	made, isNew, err := w.box.CreateFile(ctx, path, io.TeeReader(http.MaxBytesReader(nil, io.NopCloser(w.metered(content)), MaxUpload), seen), reuse, w.paths...)
	if err != nil {
		return Upload{}, err
	}
	if w.Include(made); isNew {
		w.undo = append(w.undo, func(ctx context.Context) error { return w.box.Remove(ctx, made) })
	}
	return Upload{made, seen.size, media.Type(made, seen.bytes)}, nil
}

// head counts what is written to it, and keeps enough to tell its type.
type head struct {
	bytes []byte
	size  int64
}

func (h *head) Write(p []byte) (int, error) {
	h.bytes, h.size = append(h.bytes, p[:min(len(p), media.SniffSize-len(h.bytes))]...), h.size+int64(len(p))
	return len(p), nil
}
