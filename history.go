package berth

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Latest stands for the turn that a chat's next one follows, wherever one is read or forked. Turn 0 is the chat's start.
const Latest = -1

// ForkOptions say where to fork a chat.
type ForkOptions struct {
	Turn *int   `json:"turn,omitempty" minimum:"0" doc:"By default, the latest that has finished."`
	ID   string `json:"id,omitempty" doc:"For the new chat."`
}

// Fork makes a new chat with this one's files and conversation as of the end of a turn.
func (c *Chat) Fork(ctx context.Context, opts ForkOptions) (*Chat, error) {
	if opts.Turn != nil && *opts.Turn == Latest {
		opts.Turn = nil
	}
	return c.client.chatCall(ctx, http.MethodPost, c.path("/fork"), opts)
}

// Rewind takes the chat's files and conversation back to the end of a turn. Its log only grows.
func (c *Chat) Rewind(ctx context.Context, turn int) error {
	return c.client.call(ctx, http.MethodPost, c.path("/rewind"), map[string]int{"turn": turn}, nil)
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

func turnParam(turn int) string {
	if turn == Latest {
		return "latest"
	}
	return fmt.Sprint(turn)
}
