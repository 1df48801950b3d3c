package berth

import (
	"context"
	"io"
	"net/http"
)

// A Workspace has what a chat and a plain sandbox share: files, archives, commands, terminals, services and previews.
// Both embed one, so call its methods on them. A call that needs processes wakes a parked chat, and resumes a stopped sandbox.
type Workspace struct {
	client *Client
	base   string // the path of the chat or the sandbox
}

func (w *Workspace) path(rest string) string { return w.base + rest }

func (w *Workspace) get(ctx context.Context, rest string) (io.ReadCloser, error) {
	resp, err := w.client.send(ctx, http.MethodGet, w.path(rest), nil, nil)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}
