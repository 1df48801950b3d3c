package giselle

import (
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

type buildRequest struct {
	// ConfigHash is the client's cache key. berth does not cache by it, or a client could poison or obtain another's snapshot.
	ConfigHash string `json:"config_hash"`
	AgentType  string `json:"agent_type"`
	Files      []struct {
		Path    string  `json:"path"`
		Content *string `json:"content"`
	} `json:"files"`
	SetupScript string            `json:"setup_script"`
	Env         map[string]string `json:"env"`
}

// build serves POST /agent-api/build. Like Giselle's server, it records no CLI in the snapshot.
func (s *server) build(w http.ResponseWriter, r *http.Request) error {
	var q buildRequest
	if err := readBodyUpTo(w, r, api.MaxBuildBody, &q); err != nil {
		return err
	}
	switch {
	case strings.TrimSpace(q.ConfigHash) == "":
		return fault.BadRequest("config_hash must not be blank.")
	case s.Chats.CLIs().Known(q.AgentType) == "":
		return fault.BadRequest("agent_type must be one of: %s.", strings.Join(s.Chats.CLIs().Names(), ", "))
	case q.Files == nil:
		return fault.BadRequest("files must be an array.")
	}

	var wire berth.Build
	var files []berth.File
	for _, f := range q.Files {
		if f.Content == nil {
			return fault.BadRequest("The file %q has no content.", f.Path)
		}
		files = append(files, berth.File{Path: f.Path, Content: []byte(*f.Content)})
	}
	// Its clients write instructions for the two CLIs that they know. Give them to all.
	if i := slices.IndexFunc(files, func(f berth.File) bool { return f.Path == "/home/vercel-sandbox/.codex/AGENTS.md" }); i >= 0 {
		wire.Steps = append(wire.Steps, berth.Step{Instructions: q.Files[i].Content})
	}
	if len(files) > 0 {
		wire.Steps = append(wire.Steps, berth.Step{Files: files})
	}
	if strings.TrimSpace(q.SetupScript) != "" {
		wire.Steps = append(wire.Steps, berth.Step{Cmd: "bash", Args: []string{"-lc", q.SetupScript}, Env: q.Env})
	}
	if err := s.Ownership.Place(r.Context()); err != nil {
		return err
	}
	result, err := s.Builder.Build(r.Context(), api.BuildRequest(wire), func(build.Entry) {})
	return api.Reply(w, object{"snapshot_id": result.SnapshotID, "cached": result.Cached}, err)
}
