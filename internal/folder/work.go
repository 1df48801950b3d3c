package folder

import (
	"context"
	"maps"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/storage/fs/overlay"
	"github.com/berth/berth/internal/storage/fs/patch"
)

// Work is what the agent has changed, and the folder did not have when it was read.
type Work struct {
	folder *Folder
	chat   *berth.Chat
	names  []string // sorted
	files  tree     // as the chat has them
}

// Fetch returns the agent's work as of a turn's end. It must follow [Folder.Send]. attached are the files of the turn's message.
func (f *Folder) Fetch(ctx context.Context, chat *berth.Chat, turn int, attached []string) (*Work, error) {
	there, err := download(ctx, chat, turn, f.store.add)
	if err == nil {
		err = there.addIgnored(ctx, slices.Collect(maps.Keys(f.files)), f.store)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range attached {
		f.record.set(foreign, name, there.files.version(name))
	}
	w := &Work{folder: f, chat: chat, files: there.files}
	w.names = slices.DeleteFunc(union(f.files, there.files), func(name string) bool {
		theirs := there.files.version(name)
		return theirs == f.files.version(name) || f.files[name] == nil && theirs == f.record.versions[foreign][name]
	})
	if err := w.filter(ctx); err != nil {
		return nil, err
	}
	return w, f.record.save(ctx, chat)
}

// filter leaves out the new files that the user's git ignores, and what may not be written to the folder.
func (w *Work) filter(ctx context.Context) error {
	f := w.folder
	var added, refused []string
	dirs := make(map[string]bool)
	for _, name := range w.names {
		if f.isOffLimits(name) {
			refused = append(refused, name)
		} else if f.files[name] == nil && f.blocker(name, dirs) == "" {
			added = append(added, name)
		}
	}
	ignored, err := f.git.ignoredFromOutside(ctx, added, f.files)
	w.drop(ignored)
	f.warnOf(".env files and reserved names are left out of the patch", w.drop(refused))
	f.warnOf("links that lead out of the folder are left out of the patch", w.drop(w.files.escaping()))
	return err
}

// drop leaves names out, and returns those that were in.
func (w *Work) drop(names []string) (dropped []string) {
	slices.Sort(names)
	w.names = slices.DeleteFunc(w.names, func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		if found {
			dropped = append(dropped, name)
		}
		return found
	})
	return dropped
}

// Len returns how many paths differ.
func (w *Work) Len() int { return len(w.names) }

// Patch returns the work as a patch. As in git's own, names start from the top of the repository, or "git apply" would skip them.
func (w *Work) Patch(ctx context.Context) ([]byte, error) {
	changes := make([]overlay.Change, len(w.names))
	for i, name := range w.names {
		changes[i] = overlay.Change{Path: w.folder.git.prefix + name, From: w.folder.files.node(name), To: w.files.node(name)}
	}
	return patch.Format(ctx, changes)
}
