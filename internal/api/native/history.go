package native

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"net/http"
	"path"
	"path/filepath"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/overlay"
	"github.com/berth/berth/internal/patch"
	"github.com/berth/berth/internal/snapshot"
)

func (s *server) fork(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var opts berth.ForkOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	fork, err := s.Chats.Fork(r.Context(), c, *cmp.Or(opts.Turn, new(chat.Latest)), opts.ID)
	if err != nil {
		return err
	}
	return s.created(w, fork)
}

func (s *server) rewind(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var opts berth.RewindOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	if err := s.Chats.Rewind(r.Context(), c, opts.Turn); err != nil {
		return err
	}
	return s.withChat(s.getChat)(w, r)
}

// filesAt returns a chat's files as of the turn that a query parameter names.
func (s *server) filesAt(r *http.Request, c chat.Chat, name string, fallback int) (snapshot.Files, error) {
	text := r.URL.Query().Get(name)
	if text == "latest" {
		text, fallback = "", chat.Latest
	}
	turn, err := number(name, text, int64(fallback), 0, math.MaxInt32)
	if err != nil {
		return snapshot.Files{}, err
	}
	return s.Chats.Files(r.Context(), c, int(turn))
}

func dirParam(r *http.Request) (string, error) {
	dir := path.Clean(cmp.Or(r.URL.Query().Get("path"), "."))
	if !filepath.IsLocal(dir) {
		return "", fault.BadRequest("path must be a directory below /workspace, and relative to it: %.200q is not.", dir)
	}
	return dir, nil
}

func (s *server) diff(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	dir, err1 := dirParam(r)
	from, err2 := s.filesAt(r, c, "from", 0)
	to, err3 := s.filesAt(r, c, "to", chat.Latest)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return err
	}
	before, err1 := from.Workspace()
	after, err2 := to.Workspace()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	dirBefore, _ := before.Walk(dir)
	if dirAfter, err := after.Walk(dir); err == nil && !dirBefore.IsDir() && !dirAfter.IsDir() {
		return fault.Invalid.New("not_a_directory", "%.200q is not a directory at either turn.", dir)
	}
	text, err := patch.Diff(r.Context(), before, after, dir)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/x-diff")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(text)
	return nil
}

func (s *server) listFiles(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	dir, err1 := dirParam(r)
	files, err2 := s.filesAt(r, c, "turn", chat.Latest)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	view, err := files.Find(dir)
	if err == nil && !view.IsDir() {
		err = fault.Invalid.New("not_a_directory", "%.200q is not a directory.", dir)
	}
	if err != nil {
		return err
	}
	names, err := view.Names()
	list := berth.FileList{Files: []berth.FileInfo{}}
	for i := 0; i < len(names) && err == nil; i++ {
		var child overlay.View
		if child, err = view.Child(names[i]); child.Exists() {
			list.Files = append(list.Files, wireFile(path.Join(dir, names[i]), child.Top().Info()))
		}
	}
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, list)
}

func wireFile(name string, info overlay.Info) berth.FileInfo {
	if info.Mode.IsRegular() {
		return berth.FileInfo{Path: name, Type: "file", Size: info.Size}
	}
	return berth.FileInfo{Path: name, Type: cmp.Or(map[fs.FileMode]string{fs.ModeDir: "directory", fs.ModeSymlink: "link"}[info.Mode.Type()], "other")}
}

func (s *server) readSnapshotFile(w http.ResponseWriter, r *http.Request) error {
	find := s.Snapshots.Find
	if api.IsLink(r) {
		find = s.Snapshots.Get
	}
	name, err1 := filePath(r)
	snap, err2 := find(r.Context(), r.PathValue("id"))
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	files, err := s.Snapshots.Files(snap)
	if err != nil {
		return err
	}
	return serveFrom(w, r, files, name)
}

func serveFrom(w http.ResponseWriter, r *http.Request, files snapshot.Files, name string) error {
	file, err := files.File(name)
	if err != nil {
		return err
	}
	return api.ServeFile(w, r, name, file)
}

func (s *server) backup(w http.ResponseWriter, r *http.Request) error {
	var opts berth.BackupOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	return noContent(w, s.Backup(r.Context(), opts.Path))
}
