package berth

import (
	"context"
	"io"
	"net/http"
)

// OpenFile reads a file of the chat's sandbox. path is relative to /workspace.
func (c *Chat) OpenFile(ctx context.Context, path string) (io.ReadCloser, error) {
	resp, err := c.client.send(ctx, http.MethodGet, c.path("/files/"+escapePath(path)), nil, nil)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// WriteFile stores a file in the chat's sandbox, and makes the directories
// above it. path is relative to /workspace. If it fails, the file is as it was.
func (c *Chat) WriteFile(ctx context.Context, path string, content io.Reader) error {
	resp, err := c.client.send(ctx, http.MethodPut, c.path("/files/"+escapePath(path)), content, nil)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
