// Package edit describes an agent's changes to a live sandbox's files as diffs in git's form, and applies such diffs.
//
// A diff names each file by its path from the workspace, with links resolved. One outside the workspace begins with "../".
package edit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/patch"
)

// An edit has no diff if it is over one of these limits, in bytes. docs/limits.md states them.
const (
	MaxDiff = 1 << 20
	MaxFile = 8 << 20
)

// A Version is a file at one time. Nil stands for no file.
type Version = patch.Version

// A File is one that an edit changes.
type File struct {
	Path          string // absolute, with links resolved
	MovedTo       string // likewise; empty unless it moves
	Before, After *Version
}

// Open returns a file that an edit is about to change. Its After is the caller's to set.
func Open(ctx context.Context, box *sandbox.Sandbox, name string) (f File, err error) {
	if f.Path, err = box.Resolve(ctx, name); err == nil {
		f.Before, err = read(ctx, box, f.Path)
	}
	return f, err
}

func read(ctx context.Context, box *sandbox.Sandbox, name string) (*Version, error) {
	file, err := box.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Size > MaxFile {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, MaxFile>>20)
	}
	var content bytes.Buffer
	_, err = file.WriteTo(&content)
	return &Version{Content: content.Bytes(), Mode: file.Mode}, err
}

// Text returns what the file holds before the edit.
func (f File) Text() string {
	if f.Before == nil {
		return ""
	}
	return string(f.Before.Content)
}

// Writing returns f with text as its new content.
func (f File) Writing(text string) File {
	if f.After = (&Version{Content: []byte(text), Mode: 0o644}); f.Before != nil {
		f.After.Mode = f.Before.Mode
	}
	return f
}

func (f File) newPath() string {
	if f.MovedTo != "" {
		return f.MovedTo
	}
	return f.Path
}

// Diff returns the diff of an edit's files. It is whole or empty.
func Diff(files ...File) string {
	var diff []byte
	for _, f := range files {
		if f.After != nil && len(f.After.Content) > MaxFile {
			return ""
		}
		if diff = append(diff, patch.FormatFile(relative(f.Path), relative(f.newPath()), f.Before, f.After)...); len(diff) > MaxDiff {
			return ""
		}
	}
	return string(diff)
}

func relative(name string) string {
	name, _ = filepath.Rel(workspace.Dir, workspace.Abs(name)) // Both are absolute.
	return filepath.ToSlash(name)
}

// Made returns the diff of what has become of files since they were opened, or "" if that cannot be told.
func Made(ctx context.Context, box *sandbox.Sandbox, files ...File) string {
	now := make([]File, len(files))
	for i, f := range files {
		var err error
		if f.After, err = read(ctx, box, f.Path); err == nil && f.After == nil && f.MovedTo != "" {
			f.After, err = read(ctx, box, f.MovedTo)
		} else {
			f.MovedTo = ""
		}
		if err != nil {
			return ""
		}
		if f.After == nil {
			f.MovedTo = ""
		}
		now[i] = f
	}
	return Diff(now...)
}
