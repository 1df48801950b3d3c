package berth

import (
	"context"
	"errors"
	"iter"
	"net/http"
)

// The types of [Changes].
const (
	ChangesReset  = "reset"   // Anything may have changed, so list the files again.
	ChangesListed = "changes" // The paths in Changes have changed.
)

// The kinds of [PathChange].
const (
	PathWritten = "written" // It is new, or has changed.
	PathDeleted = "deleted"
)

// Changes say what has happened below /workspace since the last of them.
type Changes struct {
	Type    string       `json:"type" enum:"reset,changes" doc:"After a reset, list the files again."`
	Changes []PathChange `json:"changes,omitempty" doc:"Sorted by path."`
}

// A PathChange is a file, a link or a directory that has changed. A rename is two of them.
type PathChange struct {
	Path string `json:"path" doc:"Relative to /workspace."`
	Kind string `json:"kind" enum:"written,deleted"`
}

var errChangesBroke = errors.New("the stream of changes could not be resumed")

// FollowChanges yields changes to the files that git would see, until ctx ends. It begins with a reset, and yields
// another whenever changes may have been missed, as when it resumes a broken stream. It neither wakes the sandbox nor keeps it live.
func (w *Workspace) FollowChanges(ctx context.Context) iter.Seq2[Changes, error] {
	return func(yield func(Changes, error) bool) {
		open := func() (resp *http.Response, err error) {
			err = retryBusy(ctx, func() error {
				resp, err = w.client.send(ctx, http.MethodGet, w.path("/changes"), nil, nil) //nolint:bodyclose // followLines does.
				return err
			})
			return resp, err
		}
		if err := followLines(ctx, open, func(line Changes) bool { return yield(line, nil) }, errChangesBroke); err != nil {
			yield(Changes{}, err)
		}
	}
}
