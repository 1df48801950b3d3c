package berth

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"

	"github.com/berth/berth/event"
)

// A Build describes a snapshot to make.
type Build struct {
	Base           string       `json:"base,omitempty" doc:"A snapshot's id; or an image: NAME:TAG, docker-archive:PATH or oci:PATH. By default, the server's snapshot."`
	CLI            CLI          `json:"cli,omitempty" doc:"Stamped in /.agent-metadata.json, so that it runs whatever a chat asks for."`
	Source         *Source      `json:"source,omitempty" doc:"Fetched into the workspace, as the first step."`
	Dir            string       `json:"cwd,omitempty" doc:"The directory of the workspace in which commands run, unless they have their own."`
	Credentials    []Credential `json:"credentials,omitzero" required:"false" doc:"For the source and the commands. They are not stored."`
	Steps          []Step       `json:"steps,omitempty"`
	Network        Network      `json:"network,omitzero" required:"false"`
	NoCache        bool         `json:"no_cache,omitempty" doc:"Run every step again."`
	TimeoutSeconds int          `json:"timeout_seconds,omitempty" minimum:"0" maximum:"604800" doc:"By default, the server's limit, which it cannot exceed."`
}

// A Step writes files, runs a command, or sets instructions: one of the three.
type Step struct {
	Files []File `json:"files,omitzero" required:"false"`

	Cmd  string            `json:"cmd,omitempty"`
	Args []string          `json:"args,omitempty"`
	Env  map[string]string `json:"env,omitempty" doc:"For this command alone. It is not stored."`
	Dir  string            `json:"cwd,omitempty"`

	Instructions *string `json:"instructions,omitempty" doc:"Written to each CLI's own file of instructions."`
}

// A File is written into a snapshot. A relative path is in /workspace.
type File struct {
	Path    string      `json:"path"`
	Content []byte      `json:"content_base64,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"` // by default, that of the file it replaces, or 0644
}

// UnmarshalJSON also takes content as text, and a mode as an octal string.
func (f *File) UnmarshalJSON(b []byte) error {
	var wire struct {
		Path   string          `json:"path"`
		Text   *string         `json:"content"`
		Binary []byte          `json:"content_base64"`
		Mode   json.RawMessage `json:"mode"`
	}
	if err := json.Unmarshal(b, &wire); err != nil {
		return fmt.Errorf("file %q: %w", wire.Path, err)
	}
	*f = File{Path: wire.Path, Content: wire.Binary}
	if wire.Text != nil {
		if wire.Binary != nil {
			return fmt.Errorf("file %q has both content and content_base64", f.Path)
		}
		f.Content = []byte(*wire.Text)
	}
	var octal string
	if wire.Mode == nil || json.Unmarshal(wire.Mode, &f.Mode) == nil {
		return nil
	}
	_ = json.Unmarshal(wire.Mode, &octal)
	mode, err := strconv.ParseUint(octal, 8, 32)
	if f.Mode = fs.FileMode(mode); err != nil {
		return fmt.Errorf(`file %q: the mode %s is not like "0755" or 493`, f.Path, wire.Mode)
	}
	return nil
}

// A BuildEvent is a line of a build's log. Type says which fields are set.
type BuildEvent struct {
	Type string `json:"type" enum:"build.started,step.started,step.output,notice,build.finished"`

	ID   string `json:"id,omitempty" doc:"Of the build."`
	Seq  int64  `json:"seq,omitempty" doc:"Of a stored line, from 1."`
	Step int    `json:"step,omitempty" doc:"From 1. The import of an image has none."`
	Name string `json:"name,omitempty"`
	Text string `json:"text,omitempty"`
	// Cached says that a step did not have to run; or, at the end, that none did.
	Cached *bool `json:"cached,omitempty"`

	Status     event.Status   `json:"status,omitempty" enum:"completed,failed,cancelled"`
	SnapshotID string         `json:"snapshot_id,omitempty"`
	Error      *event.Failure `json:"error,omitempty"`
}

// A BuildResult is a build that has completed.
type BuildResult struct {
	SnapshotID string
	Cached     bool // No step had to run.
}

// Build makes a snapshot. log, if not nil, is shown each line as it comes.
// Ending ctx cancels the build. If it fails, the error is an [*event.Failure].
func (c *Client) Build(ctx context.Context, build Build, log func(BuildEvent)) (BuildResult, error) {
	resp, err := c.sendJSON(ctx, http.MethodPost, "/v1/builds", build, nil)
	if err != nil {
		return BuildResult{}, err
	}
	defer resp.Body.Close()
	r := buildReader{log: log}
	if err := decodeLines(resp.Body, r.handle); err != nil {
		return BuildResult{}, fmt.Errorf("%w: %w", errBuildUnseen, err)
	}
	return r.result()
}
