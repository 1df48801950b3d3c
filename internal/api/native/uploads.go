package native

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path/filepath"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
)

// upload takes one file as the body, with its name in the query; or a form's files.
func (s *server) upload(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	named := r.URL.Query().Has("name")
	bodyType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if named == (bodyType == "multipart/form-data") { // With both, the form's boundaries would be saved as part of the file.
		return fault.BadRequest("Send either a multipart form with no ?name=, or the file alone with ?name= and its URL-encoded name.")
	}
	api.Impatient(w, r)
	if _, err := api.Limit(w, r, chat.MaxUpload); err != nil {
		return err
	}
	box, release, err := s.Chats.SandboxForTransfer(r.Context(), c)
	if err != nil {
		return err
	}
	defer release()
	var list fileList
	err = s.Chats.Write(r.Context(), c.SandboxID, box, func(files *chat.Write) error {
		save := func(name string, content io.Reader) error {
			path, err := chat.UploadPath(name)
			if err != nil {
				return err
			}
			upload, err := files.Add(r.Context(), path, content)
			list.Files = append(list.Files, berth.FileInfo{Path: upload.Path, Type: "file", Size: upload.Size, MediaType: upload.MediaType})
			return err
		}
		if named {
			return save(r.URL.Query().Get("name"), r.Body)
		}
		return api.EachFile(r, func(name string, part *multipart.Part) error { return save(name, part) })
	})
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusCreated, list)
}

func (s *server) attachments(c chat.Chat, files []berth.Attachment) (list []chat.Attachment, _ error) {
	for i, f := range files {
		a := chat.Attachment{Path: f.Path}
		var err error
		switch {
		case f.Path != "" && (f.Name != "" || f.URL != "" || f.Content != nil || !filepath.IsLocal(f.Path)):
			err = errors.New("path must stand alone, and be relative to /workspace")
		case f.Path != "":
		case (f.URL == "") == (f.Content == nil):
			err = errors.New("it needs a path; or a name, with either content_base64 or url")
		case f.URL != "":
			a.Open = s.OpenURL(c, f.URL)
		default:
			a.Open = api.OpenBytes(f.Content)
		}
		if a.Open != nil {
			a.Path, err = chat.UploadPath(f.Name)
		}
		if err != nil {
			return nil, fault.BadRequest("File %d: %v", i+1, err)
		}
		list = append(list, a)
	}
	return list, nil
}
