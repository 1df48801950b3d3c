package api

import (
	"net/http"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
)

// SetETag names a file's version in a reply, if it has one.
func SetETag(w http.ResponseWriter, version string) {
	if version != "" {
		w.Header().Set("ETag", `"`+version+`"`)
	}
}

// WriteCondition returns what must hold for a request to replace a file: its If-Match and If-None-Match, and for a
// chat token, that the file is in the workspace.
func WriteCondition(r *http.Request) (sandbox.Condition, error) {
	c := sandbox.Condition{InWorkspace: CallerOf(r.Context()).ChatKey != ""}
	for _, value := range r.Header.Values("If-None-Match") {
		if c.Missing = true; value != "*" {
			return c, fault.BadRequest("If-None-Match must be * in a write, not %.80q.", value)
		}
	}
	for _, value := range r.Header.Values("If-Match") {
		if value == "*" {
			c.Exists = true
			continue
		}
		for tag := range strings.SplitSeq(value, ",") {
			// A proxy that compresses a reply marks its tag as weak, though that still names the same bytes.
			c.Versions = append(c.Versions, strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`))
		}
	}
	return c, nil
}
