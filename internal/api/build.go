package api

import (
	"strings"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/gateway"
)

// BuildRequest translates a build.
func (b Backend) BuildRequest(wire berth.Build) build.Request {
	r := build.Request{
		Base: strings.TrimSpace(wire.Base), CLI: b.Chats.CLIs().Known(string(wire.CLI)), Network: gateway.Policy(wire.Network),
		NoCache: wire.NoCache, Timeout: time.Duration(wire.TimeoutSeconds) * time.Second,
	}
	for _, s := range wire.Steps {
		step := build.Step{Dir: s.Dir, Instructions: s.Instructions}
		if len(s.Env) > 0 { // Empty and absent must have one cache key.
			step.Env = s.Env
		}
		if s.Cmd != "" || s.Args != nil {
			step.Args = append([]string{s.Cmd}, s.Args...)
		}
		if s.Files != nil {
			step.Files = make([]build.File, len(s.Files))
		}
		for i, f := range s.Files {
			step.Files[i] = build.File{Path: f.Path, Content: append([]byte{}, f.Content...), Mode: f.Mode}
		}
		r.Steps = append(r.Steps, step)
	}
	return r
}
