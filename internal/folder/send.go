package folder

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/storage/fs/archive"
)

// Sent counts the files that [Folder.Send] has written and deleted.
type Sent struct{ Written, Deleted int }

// Send gives the chat what has changed in the folder since it was last sent or applied to. The agent's work on other files stays.
func (f *Folder) Send(ctx context.Context, chat *berth.Chat) (Sent, error) {
	if err := f.record.load(ctx, chat); err != nil {
		return Sent{}, err
	}
	known := f.record.versions[shared]
	if err := f.checkIsTheSame(known); err != nil {
		return Sent{}, err
	}
	changed := slices.DeleteFunc(union(f.files, known), func(name string) bool { return f.files.version(name) == known[name] || f.isOffLimits(name) })
	if len(changed) == 0 && f.record.exists {
		return Sent{}, nil
	}
	there, err := download(ctx, chat, berth.Now, f.store.measure)
	if err == nil {
		err = there.addIgnored(ctx, slices.DeleteFunc(slices.Clone(changed), func(name string) bool { return known[name] == version{} }), f.store)
	}
	if err != nil {
		return Sent{}, err
	}
	for name, file := range there.files {
		if !f.record.exists && f.files[name] == nil {
			f.record.set(foreign, name, file.version)
		}
	}
	var write, gone, replaced []string
	for _, name := range changed {
		mine, theirs := f.files.version(name), there.files.version(name)
		if theirs != mine && theirs != known[name] && there.files[name] != nil {
			replaced = append(replaced, name)
		}
		switch {
		case theirs == mine:
		case f.files[name] == nil:
			gone = append(gone, name)
		default:
			write = append(write, name)
		}
		f.record.set(shared, name, mine)
	}
	inTheWay := there.inTheWay(write)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(f.deletions(gone, there), inTheWay...)))) {
		if err := chat.DeleteTree(ctx, name); err != nil && !hasCode(err, "file_not_found") {
			return Sent{}, err
		}
	}
	if err := f.upload(ctx, chat, write); err != nil {
		return Sent{}, err
	}
	f.warnOf("your changes replace the chat's own, which its earlier turns still have", append(replaced, there.unsharedIn(inTheWay, known)...))
	return Sent{len(write), len(gone)}, f.record.save(ctx, chat)
}

// checkIsTheSame refuses a folder that is elsewhere than the chat's, and lacks most of its files. Sending it would delete them.
func (f *Folder) checkIsTheSame(known map[string]version) error {
	path, err := filepath.Abs(f.root.Name())
	place := fmt.Sprintf("%x", sha256.Sum256([]byte(path)))
	if _, seen := f.record.versions[origin][place]; seen || err != nil {
		return err
	}
	var had, lacks int
	for name, v := range known {
		if v != (version{}) {
			if had++; f.files[name] == nil {
				lacks++
			}
		}
	}
	if 2*lacks > had {
		return fmt.Errorf("this chat was given another folder: %s lacks %d of its %d files. Run this in that one, or start a new chat", path, lacks, had)
	}
	f.record.set(origin, place, version{})
	return nil
}

// union returns the keys of two maps, sorted.
func union[A, B any](a map[string]A, b map[string]B) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*berth.Error](err)
	return ok && refusal.Code == code
}

// deletions returns what to delete for the files that the folder no longer has: each one, or its outermost
// directory that is gone too and has nothing of the agent's. gone is sorted.
func (f *Folder) deletions(gone []string, there workspace) (paths []string) {
	needed := make(map[string]bool)
	for name := range there.files {
		if _, isGone := slices.BinarySearch(gone, name); !isGone {
			for dir := range parents(name) {
				needed[dir] = true
			}
		}
	}
	for _, name := range gone {
		for dir := range parents(name) {
			if info, err := f.root.Lstat(dir); !needed[dir] && (err != nil || !info.IsDir()) {
				name = dir
				break
			}
		}
		paths = append(paths, name)
	}
	return paths
}

// blocker returns the file or link that stands where name needs a directory, or "".
func (w workspace) blocker(name string) string {
	for dir := range parents(name) {
		if w.files[dir] != nil {
			return dir
		}
	}
	return ""
}

// inTheWay returns the directories that stand where files are to be written, and the files that stand where their directories are.
func (w workspace) inTheWay(write []string) (paths []string) {
	for _, name := range write {
		if w.dirs[name] {
			paths = append(paths, name)
		} else if blocker := w.blocker(name); blocker != "" {
			paths = append(paths, blocker)
		}
	}
	return paths
}

// unsharedIn returns the files at or below some paths that the folder has never had in that version.
func (w workspace) unsharedIn(paths []string, known map[string]version) (names []string) {
	for name, file := range w.files {
		if file.version != known[name] && slices.ContainsFunc(append(slices.Collect(parents(name)), name), func(p string) bool { return slices.Contains(paths, p) }) {
			names = append(names, name)
		}
	}
	return names
}

// upload sends files with no times, so that to a build tool they are new.
func (f *Folder) upload(ctx context.Context, chat *berth.Chat, names []string) error {
	if len(names) == 0 {
		return nil
	}
	body, feed := io.Pipe()
	var packing errgroup.Group
	packing.Go(func() error { return feed.CloseWithError(f.pack(feed, names)) })
	err := chat.WriteArchive(ctx, body, berth.WriteArchiveOptions{})
	return errors.Join(err, body.Close(), packing.Wait())
}

func (f *Folder) pack(w io.Writer, names []string) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	out := archive.NewWriter(buffered, archive.Tgz)
	for _, name := range names {
		if err := out.Add(name, f.files[name]); err != nil {
			return err
		}
	}
	return errors.Join(out.Close(), buffered.Flush())
}
