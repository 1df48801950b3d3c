package folder

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/storage/fs/archive"
)

// A workspace has what git would see of a chat's files as of a turn.
type workspace struct {
	chat     *berth.Chat
	turn     int
	files    tree
	dirs     map[string]bool
	listings map[string]map[string]berth.FileInfo // of the directories that find has looked in
}

// download reads a chat's files as of a turn. take is given each regular file, and may store it.
func download(ctx context.Context, chat *berth.Chat, turn int, take func(io.Reader, fs.FileMode) (*file, error)) (workspace, error) {
	w := workspace{chat, turn, make(tree), make(map[string]bool), make(map[string]map[string]berth.FileInfo)}
	body, err := chat.OpenArchive(ctx, berth.ArchiveOptions{Format: berth.Tgz, Turn: &turn, GitIgnore: true})
	if err != nil {
		return w, err
	}
	defer body.Close()
	unzipped, err := gzip.NewReader(body)
	if err != nil {
		return w, err
	}
	for r, room := tar.NewReader(unzipped), int64(archive.MaxUnpacked); ; {
		h, err := r.Next()
		switch {
		case errors.Is(err, io.EOF): // A missing file would be taken for a deleted one, so gzip must vouch for the end.
			_, err = io.Copy(io.Discard, unzipped)
			return w, err
		case err != nil:
		case h.Size > room:
			err = fmt.Errorf("with %q, the chat's files are over the limit of %d GiB: have that named in .gitignore", h.Name, archive.MaxUnpacked>>30)
		case h.Typeflag == tar.TypeDir:
			w.dirs[strings.TrimSuffix(h.Name, "/")] = true
		case h.Typeflag == tar.TypeSymlink:
			w.files[h.Name] = newLink(h.Linkname)
		default:
			room -= h.Size
			w.files[h.Name], err = take(r, fs.FileMode(h.Mode))
		}
		if err != nil {
			return w, err
		}
	}
}

// addIgnored adds those of the named files that exist though the archive lacked them. The user's git may track what its rules ignore.
func (w workspace) addIgnored(ctx context.Context, names []string, s *store) error {
	for _, name := range names {
		if w.files[name] != nil {
			continue
		}
		file, err := w.fetch(ctx, name, s)
		if err != nil {
			return err
		}
		if file != nil {
			w.files[name] = file
		}
	}
	return nil
}

// find looks up a name through no link, and returns a zero FileInfo if it is not there.
func (w workspace) find(ctx context.Context, name string) (berth.FileInfo, error) {
	dir := path.Dir(name)
	if w.listings[dir] == nil {
		if dir != "." {
			if parent, err := w.find(ctx, dir); err != nil || parent.Type != "directory" {
				return berth.FileInfo{}, err
			}
		}
		entries, err := w.chat.ListFiles(ctx, dir, w.turn)
		if err != nil {
			return berth.FileInfo{}, err
		}
		w.listings[dir] = make(map[string]berth.FileInfo)
		for _, entry := range entries {
			w.listings[dir][entry.Path] = entry
		}
	}
	return w.listings[dir][string([]rune(name))], nil // JSON has replaced the bytes that are not UTF-8, as this does.
}

// fetch stores a file or a link, and returns nil if there is none.
func (w workspace) fetch(ctx context.Context, name string, s *store) (*file, error) {
	info, err := w.find(ctx, name)
	switch {
	case info.Type == "link":
		return newLink(info.Target), nil
	case info.Type != "file":
		return nil, err
	case info.Size > 3*archive.MaxUnpacked-s.size: // The store has the folder, and the files that git sees.
		return nil, fmt.Errorf("with %q, the chat's files are over the limit of %d GiB", name, archive.MaxUnpacked>>30)
	}
	content, err := w.chat.OpenFileAt(ctx, name, w.turn)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if info.Executable {
		return s.add(content, 0o755)
	}
	return s.add(content, 0o644)
}
