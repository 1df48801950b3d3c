package berth

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
)

// OpenFile reads a file of the sandbox. path is relative to /workspace.
func (w *Workspace) OpenFile(ctx context.Context, path string) (io.ReadCloser, error) {
	return w.get(ctx, "/files/"+escapePath(path))
}

// WriteFile stores a file in the sandbox, and makes the directories
// above it. path is relative to /workspace. If it fails, the file is as it was.
func (w *Workspace) WriteFile(ctx context.Context, path string, content io.Reader) error {
	resp, err := w.client.send(ctx, http.MethodPut, w.path("/files/"+escapePath(path)), content, nil)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// OpenFileVersion is [Workspace.OpenFile], and also returns the file's version, for [Workspace.ReplaceFile]. That is its ETag,
// which depends only on its content. A file over 64 MiB has none.
func (w *Workspace) OpenFileVersion(ctx context.Context, path string) (content io.ReadCloser, version string, _ error) {
	resp, err := w.client.send(ctx, http.MethodGet, w.path("/files/"+escapePath(path)), nil, nil)
	if err != nil {
		return nil, "", err
	}
	return resp.Body, resp.Header.Get("ETag"), nil
}

// ReplaceFile is [Workspace.WriteFile] for a file that must still have a version, or with "" must not exist. Otherwise the
// error is an [*Error] with the code "file_changed". It returns the new version.
func (w *Workspace) ReplaceFile(ctx context.Context, path, version string, content io.Reader) (string, error) {
	header := http.Header{"If-Match": {version}}
	if version == "" {
		header = http.Header{"If-None-Match": {"*"}}
	}
	resp, err := w.client.send(ctx, http.MethodPut, w.path("/files/"+escapePath(path)), content, header)
	if err != nil {
		return "", err
	}
	return resp.Header.Get("ETag"), resp.Body.Close()
}

// DeleteFile deletes a file, a link or an empty directory. path is relative to /workspace.
func (w *Workspace) DeleteFile(ctx context.Context, path string) error {
	return w.client.call(ctx, http.MethodDelete, w.path("/files/"+escapePath(path)), nil, nil)
}

// DeleteTree is [Workspace.DeleteFile], but also deletes a directory with all that is in it.
func (w *Workspace) DeleteTree(ctx context.Context, path string) error {
	return w.client.call(ctx, http.MethodDelete, w.path("/files/"+escapePath(path)+"?recursive=true"), nil, nil)
}

// RenameOptions name a file, a link or a directory, and its new place.
type RenameOptions struct {
	From      string `json:"from" doc:"Relative to /workspace."`
	To        string `json:"to" doc:"Its whole new path. The directories above it are made."`
	Overwrite bool   `json:"overwrite,omitempty" doc:"Let a file or a link replace another."`
}

// RenameFile moves a file, a link or a directory within /workspace.
func (w *Workspace) RenameFile(ctx context.Context, opts RenameOptions) error {
	return w.client.call(ctx, http.MethodPost, w.path("/rename"), opts, nil)
}

// Upload streams a file into ./uploads. Give its Path to an [Attachment] to send it with a message.
func (w *Workspace) Upload(ctx context.Context, name string, content io.Reader) (FileInfo, error) {
	resp, err := w.client.send(ctx, http.MethodPost, w.path("/uploads?name="+url.QueryEscape(name)), content, nil)
	if err != nil {
		return FileInfo{}, err
	}
	defer resp.Body.Close()
	var list struct{ Files []FileInfo }
	if err := json.NewDecoder(resp.Body).Decode(&list); err != nil || len(list.Files) != 1 {
		return FileInfo{}, errors.Join(errors.New("the reply to an upload is not berth's"), err)
	}
	return list.Files[0], nil
}

// A FileInfo describes an entry of a directory, or an upload.
type FileInfo struct {
	Path      string `json:"path" doc:"Relative to /workspace."`
	Type      string `json:"type" enum:"file,directory,link,other"`
	Size      int64  `json:"size"`
	MediaType string `json:"media_type,omitempty" doc:"Of an upload."`

	Executable bool   `json:"executable,omitempty" doc:"Of a listed file."`
	Target     string `json:"target,omitempty" doc:"Of a link."`
}

// ListFiles lists a directory as it is [Now], or as of the end of a chat's turn. It does not wake the sandbox.
func (w *Workspace) ListFiles(ctx context.Context, dir string, turn int) ([]FileInfo, error) {
	var list struct{ Files []FileInfo }
	err := w.client.call(ctx, http.MethodGet, w.path("/files?turn="+turnParam(turn)+"&path="+url.QueryEscape(dir)), nil, &list)
	return list.Files, err
}

// OpenFileAt reads a file as it is [Now], or as of the end of a chat's turn. It does not wake the sandbox.
func (w *Workspace) OpenFileAt(ctx context.Context, path string, turn int) (io.ReadCloser, error) {
	return w.get(ctx, "/files/"+escapePath(path)+"?turn="+turnParam(turn))
}
