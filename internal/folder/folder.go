// Package folder lends a user's own folder to a chat: it sends the files, finds what the agent has changed, and applies that.
// It is a client of the API, and trusts nothing that comes from the sandbox.
//
// Three trees are compared: the folder as it was read, the chat's workspace, and the record of what both last had. What
// differs between the folder and the record is sent. What then differs between the workspace and the folder is the
// agent's work, of this turn or of earlier ones that were not applied.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/storage/fs/archive"
	"github.com/berth/berth/internal/storage/fs/patch"
)

// Options are the settings of a [Folder].
type Options struct {
	// Private is berth's data directory, which is neither sent nor written to, if it lies in the folder.
	Private string
	// Warn is told of files that are left out or replaced.
	Warn func(what string, names []string)
}

// A Folder has a copy of a directory's files from when it was read, so edits made later are told from the agent's.
type Folder struct {
	root    *os.Root
	git     *git
	warn    func(what string, names []string)
	private string // relative to root, or ""
	store   *store
	files   tree
	record  record
}

// Read copies the files of dir that git tracks or would add, but for secrets and links that lead out of it.
func Read(ctx context.Context, dir string, opts Options) (_ *Folder, err error) {
	f := &Folder{warn: opts.Warn, files: make(tree)}
	if dir, err = realPath(dir); err != nil {
		return nil, err
	}
	if private, err := realPath(opts.Private); err == nil && opts.Private != "" {
		private, _ = filepath.Rel(dir, private) // On another volume it is not in the folder.
		f.private = filepath.ToSlash(private)
	}
	if f.private == "." {
		return nil, fmt.Errorf("%s has berth's own data, which is never sent", dir)
	}
	if f.root, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	if f.store, err = newStore(); err != nil {
		return nil, errors.Join(err, f.root.Close())
	}
	if f.git, err = openGit(ctx, dir, f.store.dir); err == nil {
		err = f.read(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// Close deletes the copy.
func (f *Folder) Close() error { return errors.Join(f.root.Close(), f.store.close()) }

func (f *Folder) read(ctx context.Context) error {
	found := make(map[string]fs.FileInfo)
	if err := f.find(ctx, f.git, "", found); err != nil {
		return err
	}
	var size int64
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if size += found[name].Size(); size > archive.MaxUnpacked || len(found) > archive.MaxEntries {
			return fmt.Errorf("with %q, the folder is over the limit of %d GiB or of %d files: name what is not needed in .gitignore",
				name, archive.MaxUnpacked>>30, archive.MaxEntries)
		}
	}
	for name, info := range found {
		file, err := f.copy(name, info)
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		f.files[name] = file
	}
	escaping := f.files.escaping()
	for _, name := range escaping {
		delete(f.files, name)
	}
	f.warnOf("links that lead out of the folder are not sent", escaping)
	return nil
}

// find adds the files and links that one repository lists, and those of the repositories within it. Its names begin with prefix.
func (f *Folder) find(ctx context.Context, repository *git, prefix string, found map[string]fs.FileInfo) error {
	names, err := repository.list(ctx)
	if err != nil {
		return err
	}
	dirs := make(map[string]bool)
	for _, name := range names {
		if name = prefix + strings.TrimSuffix(name, "/"); f.isOffLimits(name) || f.blocker(name, dirs) != "" {
			continue
		}
		switch info, err := f.root.Lstat(name); {
		case errors.Is(err, fs.ErrNotExist): // It is tracked, and deleted.
		case err != nil:
			return err
		case info.Mode().IsRegular() || isLink(info.Mode()):
			found[name] = info
		case info.IsDir():
			if _, err := f.root.Lstat(name + "/.git"); err != nil { // a submodule that is not checked out
				continue
			}
			if err := f.find(ctx, &git{dir: filepath.Join(f.root.Name(), name)}, name+"/", found); err != nil {
				return err
			}
		}
	}
	return nil
}

// copy stores a file or a link of the folder, as it is now.
func (f *Folder) copy(name string, info fs.FileInfo) (*file, error) {
	if isLink(info.Mode()) {
		target, err := f.root.Readlink(name)
		return newLink(filepath.ToSlash(target)), err
	}
	content, err := f.root.Open(name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return f.store.add(content, info.Mode())
}

// isOffLimits reports a path that never goes into the sandbox, and never comes out of it.
func (f *Folder) isOffLimits(name string) bool {
	lower := strings.ToLower(name) // The filesystem may ignore case.
	if !filepath.IsLocal(name) || filepath.ToSlash(filepath.Clean(name)) != name {
		return true
	}
	if f.private != "" && strings.HasPrefix(lower+"/", strings.ToLower(f.private)+"/") {
		return true
	}
	return slices.ContainsFunc(strings.Split(lower, "/"), func(element string) bool {
		return element == ".env" || strings.HasPrefix(element, ".env.") || patch.IsReserved(element)
	})
}

// blocker returns the file or link that stands where name needs a directory, or "". dirs, if not nil, remembers those that were found.
func (f *Folder) blocker(name string, dirs map[string]bool) string {
	for dir := range parents(name) {
		if dirs[dir] {
			continue
		}
		switch info, err := f.root.Lstat(dir); {
		case err != nil:
			return ""
		case !info.IsDir():
			return dir
		case dirs != nil:
			dirs[dir] = true
		}
	}
	return ""
}

// parents yields the directories above name, outermost first.
func parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(name) {
			if name[i] == '/' && !yield(name[:i]) {
				return
			}
		}
	}
}

func (f *Folder) warnOf(what string, names []string) {
	if len(names) > 0 {
		f.warn(what, slices.Compact(slices.Sorted(slices.Values(names))))
	}
}
