package chat

import (
	"context"
	"errors"
	"syscall"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/overlay"
	"github.com/berth/berth/internal/storage/fs/space"
	"github.com/berth/berth/internal/storage/snapshot"
)

// Now stands in place of a turn, for the files as they are at present.
const Now = -2

func (s *Service) filesNow(ctx context.Context, c Chat) (snapshot.Files, error) {
	head, err := s.cfg.Fleet.Now(ctx, c.SandboxID)
	if err != nil {
		return snapshot.Files{}, err
	}
	return s.cfg.Snapshots.Files(head)
}

// Dir returns a directory as of a turn's end, or [Now], with the files that it is among. It wakes no sandbox.
func (s *Service) Dir(ctx context.Context, c Chat, turn int, dir string) (files snapshot.Files, view overlay.View, err error) {
	if files, err = s.Files(ctx, c, turn); err == nil {
		view, err = files.Find(dir)
	}
	if err == nil && !view.IsDir() {
		err = notADirectory(dir)
	}
	return files, view, err
}

// Folder returns what a path of the workspace is at a turn's end or, for [Latest], as it was last saved. It follows no link, and wakes no sandbox.
func (s *Service) Folder(ctx context.Context, c Chat, turn int, name string) (_ overlay.View, err error) {
	var files snapshot.Files
	if turn == Latest { // which has what a client has written since the last turn, and what an undo has kept
		files, err = s.SandboxFiles(ctx, c.SandboxID)
	} else {
		files, err = s.Files(ctx, c, turn)
	}
	if err != nil {
		return overlay.View{}, err
	}
	view, err := files.Workspace()
	if err != nil || name == "." {
		return view, err
	}
	return view.Walk(name)
}

// ListDir lists a directory as of a turn's end, or [Now]. It wakes no sandbox.
func (s *Service) ListDir(ctx context.Context, c Chat, turn int, dir string) (entries []sandbox.Entry, _ error) {
	if running := s.cfg.Fleet.Peek(c.SandboxID); turn == Now && running != nil { // Asking it spares a checkpoint.
		if err := s.cfg.Ownership.Find(ctx, c.SandboxID); err != nil {
			return nil, err
		}
		entries, err := running.List(ctx, dir)
		if errors.Is(err, syscall.ENOTDIR) {
			err = notADirectory(dir)
		}
		if !errors.Is(err, sandbox.ErrLost) {
			return entries, err
		}
	}
	_, view, err := s.Dir(ctx, c, turn, dir)
	if err != nil {
		return nil, err
	}
	names, err := view.Names()
	for i := 0; i < len(names) && err == nil; i++ {
		var child overlay.View
		if child, err = view.Child(names[i]); child.Exists() {
			info := child.Top().Info()
			entries = append(entries, sandbox.Entry{Name: names[i], Mode: info.Mode, Size: info.Size, Target: info.Target})
		}
	}
	return entries, err
}

func notADirectory(dir string) error {
	return fault.Invalid.New("not_a_directory", "%.200q is not a directory.", dir)
}

// NewSpool returns a temporary file for bytes on their way to a sandbox.
func (s *Service) NewSpool() *space.Spool { return s.cfg.Fleet.NewSpool() }
