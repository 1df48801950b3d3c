package berth

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Latest stands for the turn that a chat's next one follows. Turn 0 is its start.
const Latest = -1

// ForkOptions say where to fork a chat.
type ForkOptions struct {
	Turn *int   `json:"turn,omitempty" minimum:"0" doc:"By default, the latest that has finished."`
	ID   string `json:"id,omitempty" doc:"For the new chat."`
}

// RewindOptions say where to take a chat back to.
type RewindOptions struct {
	Turn int `json:"turn" minimum:"0"`
}

// Fork makes a new chat with this one's files and conversation as of the end of a turn.
func (c *Chat) Fork(ctx context.Context, turn int) (*Chat, error) {
	var opts ForkOptions
	if turn != Latest {
		opts.Turn = &turn
	}
	return c.client.chatCall(ctx, http.MethodPost, c.path("/fork"), opts)
}

// Rewind takes the chat's files and conversation back to the end of a turn. Its log only grows.
func (c *Chat) Rewind(ctx context.Context, turn int) error {
	return c.client.call(ctx, http.MethodPost, c.path("/rewind"), RewindOptions{turn}, nil)
}

// Diff returns a patch, for "git apply", from the end of one turn to the end
// of another. It covers dir, which is relative to /workspace, and its names are relative to dir.
func (c *Chat) Diff(ctx context.Context, from, to int, dir string) ([]byte, error) {
	patch, err := c.get(ctx, fmt.Sprintf("/diff?from=%s&to=%s&path=%s", turnParam(from), turnParam(to), url.QueryEscape(dir)))
	if err != nil {
		return nil, err
	}
	defer patch.Close()
	return io.ReadAll(patch)
}

// A FileInfo describes an entry of a directory, or an upload.
type FileInfo struct {
	Path      string `json:"path" doc:"Relative to /workspace."`
	Type      string `json:"type" enum:"file,directory,link,other"`
	Size      int64  `json:"size"`
	MediaType string `json:"media_type,omitempty" doc:"Of an upload."`
}

// FileList is the reply that lists files.
type FileList struct {
	Files []FileInfo `json:"files"`
}

// ListFiles lists a directory as of the end of a turn. It does not wake the sandbox.
func (c *Chat) ListFiles(ctx context.Context, dir string, turn int) ([]FileInfo, error) {
	var list FileList
	err := c.client.call(ctx, http.MethodGet, c.path("/files?turn="+turnParam(turn)+"&path="+url.QueryEscape(dir)), nil, &list)
	return list.Files, err
}

// OpenFileAt reads a file as of the end of a turn. It does not wake the sandbox.
func (c *Chat) OpenFileAt(ctx context.Context, path string, turn int) (io.ReadCloser, error) {
	return c.get(ctx, "/files/"+escapePath(path)+"?turn="+turnParam(turn))
}

func turnParam(turn int) string {
	if turn == Latest {
		return "latest"
	}
	return fmt.Sprint(turn)
}

// BackupOptions say where to put a backup.
type BackupOptions struct {
	Path string `json:"path" doc:"An absolute path on the server's machine, where nothing is yet."`
}

// Backup has the server copy its data, while it runs, into a new data directory on its machine.
func (c *Client) Backup(ctx context.Context, path string) error {
	return c.call(ctx, http.MethodPost, "/v1/backups", BackupOptions{path}, nil)
}
