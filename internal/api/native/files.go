package native

import (
	"net/http"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
)

func filePath(r *http.Request) (string, error) {
	path := r.PathValue("path")
	if !filepath.IsLocal(path) || strings.ContainsRune(path, 0) || strings.HasSuffix(path, "/") {
		return "", fault.BadRequest("%.200q is not the path of a file below /workspace.", path)
	}
	return path, nil
}

func (s *server) readFile(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	path, err := filePath(r)
	if err != nil {
		return err
	}
	if r.URL.Query().Has("turn") {
		files, err := s.filesAt(r, c, "turn", chat.Latest)
		if err != nil {
			return err
		}
		return serveFrom(w, r, files, path)
	}
	if err := s.OwnChat(r.Context(), &c); err != nil {
		return err
	}
	box, release, err := s.Chats.SandboxForTransfer(r.Context(), c)
	if err != nil {
		return err
	}
	defer release()
	f, err := box.Open(r.Context(), path)
	if err != nil {
		return err
	}
	api.SendFile(w, f)
	return nil
}

func (s *server) writeFile(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	path, err := filePath(r)
	if err != nil {
		return err
	}
	api.Impatient(w, r)
	content, err := api.Limit(w, r, chat.MaxUpload)
	if err != nil {
		return err
	}
	box, release, err := s.Chats.Sandbox(r.Context(), c)
	if err != nil {
		return err
	}
	defer release()
	if err := box.WriteFile(r.Context(), path, content, 0); err != nil {
		return err
	}
	return noContent(w, s.Chats.Secure(r.Context(), c.SandboxID))
}
