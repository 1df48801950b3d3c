package berth

import (
	"context"
	"net/http"
	"net/url"
)

// A DiffSummary counts what a diff does.
type DiffSummary struct {
	Files     []FileChange `json:"files"`
	Additions int          `json:"additions" doc:"Lines, in all files."`
	Deletions int          `json:"deletions"`
}

// A FileChange is what a diff does to one file.
type FileChange struct {
	Path      string `json:"path"`
	OldPath   string `json:"old_path,omitempty" doc:"Of a file that is renamed."`
	Status    string `json:"status" enum:"added,deleted,modified,renamed"`
	Additions int    `json:"additions" doc:"Lines."`
	Deletions int    `json:"deletions"`
	Binary    bool   `json:"binary" doc:"Its content has changed, and is no text or is over 64 MiB, so no lines are counted."`
	OldMode   string `json:"old_mode,omitempty" doc:"As git has it: 100644, 100755, or 120000 for a link."`
	Mode      string `json:"mode,omitempty"`
}

// DiffSummary is [Chat.Diff] as counts for each file. It also works where the patch would be too large.
func (c *Chat) DiffSummary(ctx context.Context, from, to int, dir string) (DiffSummary, error) {
	return c.diffSummary(ctx, url.Values{"from": {turnParam(from)}, "to": {turnParam(to)}, "path": {dir}})
}

// TurnDiffSummary is [Chat.TurnDiff] as counts for each file.
func (c *Chat) TurnDiffSummary(ctx context.Context, turn int, dir string) (DiffSummary, error) {
	return c.diffSummary(ctx, url.Values{"turn": {turnParam(turn)}, "path": {dir}})
}

func (c *Chat) diffSummary(ctx context.Context, query url.Values) (summary DiffSummary, err error) {
	err = c.client.call(ctx, http.MethodGet, c.path("/diff/summary?"+query.Encode()), nil, &summary)
	return summary, err
}
