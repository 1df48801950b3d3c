package berth

import (
	"context"
	"fmt"
	"net/http"

	"github.com/berth/berth/event"
)

// A Source fills a workspace: from a git repository, or from an archive. The network policy must allow its host.
type Source struct {
	Git     *GitSource     `json:"git,omitempty" toml:"git"`
	Archive *ArchiveSource `json:"archive,omitempty" toml:"archive"`
}

// A GitSource is a repository, with its submodules.
type GitSource struct {
	URL   string `json:"url" toml:"url"`
	Ref   string `json:"ref,omitempty" toml:"ref" doc:"A branch, a tag, a commit, or a full ref such as refs/pull/1/head. By default, the default branch."`
	Depth int    `json:"depth,omitempty" toml:"depth" minimum:"0" doc:"How many commits of history. By default, all."`
}

// An ArchiveSource is a tar, a gzipped tar or a zip. If all of it is in one directory, that becomes the workspace.
type ArchiveSource struct {
	URL string `json:"url" toml:"url"`
}

// A Credential is a token that the server adds to a sandbox's requests for a URL. The sandbox never sees it, and no reply has it.
type Credential struct {
	URL      string `json:"url" doc:"A server, and perhaps a path to which it is limited, such as one repository."`
	Token    string `json:"token"`
	Username string `json:"username,omitempty" doc:"For Basic authentication, which git servers want. Without it, the token is sent as Bearer."`
	Header   string `json:"header,omitempty" doc:"A header to send the bare token in."`
	ReadOnly bool   `json:"read_only,omitempty" doc:"Only for requests that read, git's fetch among them."`
}

// A Creation is a line of the reply to a request that makes a chat, and accepts NDJSON.
type Creation struct {
	Type    string `json:"type" enum:"build.progress,source.progress,chat.created,error"`
	Text    string `json:"text,omitempty"`
	BuildID string `json:"build_id,omitempty" doc:"Of the build that the chat waits for, if that is the tenant's own."`
	Chat    *Chat  `json:"chat,omitempty"`
	Error   *Error `json:"error,omitempty"`
}

// NewChatWithProgress is [Client.NewChat], and calls progress with a line of text at times, while the chat waits for its agent's build
// and while its source is fetched.
func (c *Client) NewChatWithProgress(ctx context.Context, opts ChatOptions, progress func(event.SourceProgress)) (*Chat, error) {
	resp, err := c.sendJSON(ctx, http.MethodPost, "/v1/chats", opts, http.Header{"Accept": {"application/x-ndjson"}})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var last Creation
	err = decodeLines(resp.Body, func(line Creation) bool {
		if last = line; line.Type == "build.progress" || line.Type == "source.progress" {
			progress(event.SourceProgress{Text: line.Text})
		}
		return line.Chat == nil && line.Error == nil
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("the chat's creation was not seen to end: %w", err)
	case last.Error != nil:
		return nil, last.Error
	}
	return last.Chat.bind(c), nil
}
