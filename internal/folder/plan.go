package folder

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/berth/berth/internal/storage/fs/overlay"
)

// A step deletes or writes one file of the folder.
type step struct {
	name  string
	found fs.FileInfo // what was there when it was planned, or nil
	to    *file       // nil to delete it
}

// A plan has the steps that apply some work, or else the paths at which the folder stands against that.
type plan struct {
	deletions, writes []step
	conflicts         []string
}

// plan compares the work with the folder as it is now. It changes nothing.
func (w *Work) plan(ctx context.Context) (*plan, error) {
	p := new(plan)
	for _, name := range w.names {
		if w.files[name] == nil {
			if err := p.addDeletion(w.folder, name); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range w.names {
		if w.files[name] != nil {
			if err := p.addWrite(ctx, w.folder, name, w.files[name]); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// lstat returns nil for a name that is missing, or lies below a file or a link.
func (f *Folder) lstat(name string) (fs.FileInfo, error) {
	if f.blocker(name, nil) != "" {
		return nil, nil
	}
	info, err := f.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

// current returns what the folder has at a name. The file is nil unless that is a regular one or a link.
func (f *Folder) current(name string) (fs.FileInfo, *file, error) {
	info, err := f.lstat(name)
	if info == nil || !info.Mode().IsRegular() && !isLink(info.Mode()) {
		return info, nil, err
	}
	file, err := f.copy(name, info)
	return info, file, err
}

func (p *plan) addDeletion(f *Folder, name string) error {
	info, now, err := f.current(name)
	switch {
	case err != nil || info == nil:
	case now != nil && now.version == f.files.version(name):
		p.deletions = append(p.deletions, step{name: name, found: info})
	default:
		p.conflicts = append(p.conflicts, name)
	}
	return err
}

func (p *plan) deletes(name string) bool {
	_, found := slices.BinarySearchFunc(p.deletions, name, func(s step, name string) int { return strings.Compare(s.name, name) })
	return found
}

func (p *plan) addWrite(ctx context.Context, f *Folder, name string, to *file) error {
	base := f.files[name]
	info, now, err := f.current(name)
	if err != nil {
		return err
	}
	if base == nil && info != nil && p.frees(f, name, info) {
		info, now = nil, nil
	}
	switch blocker := f.blocker(name, nil); {
	case blocker != "" && !p.deletes(blocker):
		to = nil
	case now != nil && now.version == to.version:
		return nil
	case base == nil && info == nil, base != nil && now != nil && now.version == base.version:
	case base == nil || now == nil:
		to = nil
	default:
		to, err = f.merge(ctx, now, base, to)
	}
	if to == nil {
		p.conflicts = append(p.conflicts, name)
	} else {
		p.writes = append(p.writes, step{name, info, to})
	}
	return err
}

// frees reports whether the deletions will free a name: it is a directory that they empty, or on a filesystem that ignores
// case, another spelling of one of theirs.
func (p *plan) frees(f *Folder, name string, info fs.FileInfo) bool {
	if !info.IsDir() {
		return slices.ContainsFunc(p.deletions, func(s step) bool { return os.SameFile(s.found, info) })
	}
	dir, err := f.root.Open(name)
	if err != nil {
		return false
	}
	defer dir.Close()
	entries, err := dir.ReadDir(0)
	for _, entry := range entries {
		below := name + "/" + entry.Name()
		if info, err := f.root.Lstat(below); err != nil || !p.deletes(below) && (!info.IsDir() || !p.frees(f, below, info)) {
			return false
		}
	}
	return err == nil
}

// merge returns a file with both the user's and the agent's edits, or nil if they clash.
func (f *Folder) merge(ctx context.Context, mine, base, theirs *file) (*file, error) {
	var texts [3][]byte
	for i, side := range []*file{mine, base, theirs} {
		if isLink(side.mode) {
			return nil, nil
		}
		var err error
		if texts[i], err = overlay.ReadAll(side, math.MaxInt64); err != nil {
			return nil, err
		}
	}
	merged, ok, err := f.git.merge(ctx, f.store.dir, texts[0], texts[1], texts[2])
	if err != nil || !ok {
		return nil, err
	}
	mode := mine.mode
	if theirs.mode != base.mode {
		mode = theirs.mode
	}
	return f.store.add(strings.NewReader(merged), mode)
}
