package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
)

// A ConflictError names the paths that the agent has changed, and at which the folder is no longer as it was read.
type ConflictError struct{ Names []string }

func (e *ConflictError) Error() string { return fmt.Sprintf("the folder has changed at %q", e.Names) }

// Apply writes the work to the folder. Edits made since the folder was read stay: they are merged where they touch other
// lines, and otherwise nothing is written, and the error is a [*ConflictError]. Nothing is written through a link.
func (w *Work) Apply(ctx context.Context) error {
	f := w.folder
	p, err := w.plan(ctx)
	if err != nil {
		return err
	}
	if len(p.conflicts) > 0 {
		return &ConflictError{slices.Sorted(slices.Values(p.conflicts))}
	}
	if err := f.carryOut(p); err != nil {
		return err
	}
	for _, name := range w.names {
		f.record.set(shared, name, w.files.version(name))
	}
	if err := f.record.save(context.WithoutCancel(ctx), w.chat); err != nil {
		return fmt.Errorf("the patch is applied, but the chat has no record of that: %w", err)
	}
	return nil
}

// carryOut first writes all new content under other names, so that a full disk changes nothing.
func (f *Folder) carryOut(p *plan) (err error) {
	if len(p.deletions)+len(p.writes) == 0 {
		return nil
	}
	staging := ".berth-apply-" + rand.Text()
	if err := f.root.Mkdir(staging, 0o700); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.root.RemoveAll(staging)) }()
	for i, s := range p.writes {
		if err := f.stage(fmt.Sprint(staging, "/", i), s); err != nil {
			return fmt.Errorf("nothing was applied: %s: %w", s.name, err)
		}
	}
	var failures []error
	for _, s := range p.deletions {
		failures = append(failures, f.delete(s))
	}
	for i, s := range p.writes {
		failures = append(failures, f.place(fmt.Sprint(staging, "/", i), s))
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("the patch is applied, but for this:\n%w", err)
	}
	return nil
}

// stage writes a step's file. One that replaces another keeps its permissions, but for the right to run it.
func (f *Folder) stage(name string, s step) error {
	if isLink(s.to.mode) {
		return f.root.Symlink(s.to.target, name)
	}
	content, err := s.to.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	out, err := f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, s.to.mode|0o666)
	if err != nil {
		return err
	}
	if _, err = io.Copy(out, content); err == nil && s.found != nil && s.found.Mode().IsRegular() {
		err = out.Chmod(withExecutable(s.found.Mode().Perm(), s.to.mode&0o100 != 0))
	}
	return errors.Join(err, out.Close())
}

func withExecutable(mode fs.FileMode, executable bool) fs.FileMode {
	switch {
	case executable == (mode&0o100 != 0):
		return mode
	case executable:
		return mode | mode&0o444>>2
	}
	return mode &^ 0o111
}

// recheck fails unless a step's path is still as it was planned.
func (f *Folder) recheck(s step) error {
	now, err := f.lstat(s.name)
	same := now == nil && s.found == nil ||
		now != nil && s.found != nil && os.SameFile(now, s.found) && now.Size() == s.found.Size() && now.ModTime().Equal(s.found.ModTime())
	if err == nil && (!same || f.blocker(s.name, nil) != "") {
		err = fmt.Errorf("%s has just changed, and is left as it is", s.name)
	}
	return err
}

// delete removes a file, and as git does, the directories that it leaves empty.
func (f *Folder) delete(s step) error {
	if err := f.recheck(s); err != nil {
		return err
	}
	err := f.root.Remove(s.name)
	for dir := path.Dir(s.name); err == nil && dir != "." && f.root.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	return err
}

func (f *Folder) place(staged string, s step) error {
	if info, _ := f.lstat(s.name); info != nil && info.IsDir() {
		f.removeEmpty(s.name)
	}
	if err := f.recheck(s); err != nil {
		return err
	}
	if err := f.root.MkdirAll(path.Dir(s.name), 0o777); err != nil {
		return err
	}
	return f.root.Rename(staged, s.name)
}

// removeEmpty removes a directory, as far as it has only empty directories.
func (f *Folder) removeEmpty(dir string) {
	entries, _ := fs.ReadDir(f.root.FS(), dir)
	for _, entry := range entries {
		if entry.IsDir() {
			f.removeEmpty(dir + "/" + entry.Name())
		}
	}
	_ = f.root.Remove(dir)
}
