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

// Now stands in place of a turn wherever files are listed, read or compared, for the files as they are at present.
const Now = -2

// ForkOptions say where to fork a chat.
type ForkOptions struct {
	Turn *int   `json:"turn,omitempty" minimum:"0" doc:"By default, the latest that has finished."`
	ID   string `json:"id,omitempty" doc:"For the new chat."`

	Provider string `json:"provider,omitempty" doc:"For the new chat, in place of this one's. It must fit the CLI."`
	User     string `json:"user,omitempty" doc:"The new chat's, if it is not this one's."`

	// AgentVersion gives the new chat that version's settings, and its snapshot, with this chat's changes to the workspace on top.
	AgentVersion VersionRef `json:"agent_version,omitempty"`
}

// Fork makes a new chat with this one's files and conversation as of the end of a turn.
func (c *Chat) Fork(ctx context.Context, opts ForkOptions) (*Chat, error) {
	if opts.Turn != nil && *opts.Turn == Latest {
		opts.Turn = nil
	}
	return c.client.chatCall(ctx, http.MethodPost, c.path("/fork"), opts)
}

// RewindOptions say where a chat goes back to. Set either Turn or BeforeTurn.
type RewindOptions struct {
	Turn       *int `json:"turn,omitempty" minimum:"0" doc:"Go back to this turn's end."`
	BeforeTurn *int `json:"before_turn,omitempty" minimum:"1" doc:"Go back to how the chat was when this turn began, with all that was written until then."`
	// Without DiscardUnsaved, files that cannot be saved first give an [*Error] with the code "unsaved_files".
	DiscardUnsaved bool `json:"discard_unsaved,omitempty" doc:"Go back even if the present files cannot be saved first, and so are lost."`
}

// RewindTo takes back the chat's files and conversation. Its log only grows.
func (c *Chat) RewindTo(ctx context.Context, opts RewindOptions) error {
	return c.client.call(ctx, http.MethodPost, c.path("/rewind"), opts, nil)
}

// Rewind is [Chat.RewindTo] the end of a turn.
func (c *Chat) Rewind(ctx context.Context, turn int) error {
	return c.RewindTo(ctx, RewindOptions{Turn: &turn})
}

// Diff returns a patch, for "git apply", from the end of one turn to the end
// of another. It covers dir, which is relative to /workspace, and its names are relative to dir.
func (c *Chat) Diff(ctx context.Context, from, to int, dir string) ([]byte, error) {
	return c.diff(ctx, url.Values{"from": {turnParam(from)}, "to": {turnParam(to)}, "path": {dir}})
}

// TurnDiff is [Chat.Diff] from a turn's start to its end, and so has nothing that was written between turns.
func (c *Chat) TurnDiff(ctx context.Context, turn int, dir string) ([]byte, error) {
	return c.diff(ctx, url.Values{"turn": {turnParam(turn)}, "path": {dir}})
}

func (c *Chat) diff(ctx context.Context, query url.Values) ([]byte, error) {
	patch, err := c.get(ctx, "/diff?"+query.Encode())
	if err != nil {
		return nil, err
	}
	defer patch.Close()
	return io.ReadAll(patch)
}

func turnParam(turn int) string {
	switch turn {
	case Latest:
		return "latest"
	case Now:
		return "now"
	}
	return fmt.Sprint(turn)
}
