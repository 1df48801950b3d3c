package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
)

// An Agent is a named agent of the operator's: a build, and settings for its chats.
type Agent struct {
	Build                     berth.Build
	Chat                      berth.ChatOptions
	TurnTimeout, StallTimeout time.Duration

	// Err, if set, is why the agent cannot be used.
	Err error

	built atomic.Pointer[built]
}

type built struct {
	snapshotID string
	forced     int64 // the builder's count before
}

// Check reports what would make every chat of an agent fail.
func (b Backend) Check(a *Agent) error {
	return cmp.Or(b.CheckCLI(a.Build.CLI), b.Builder.Check(b.BuildRequest(a.Build)), b.Chats.CheckSettings(ChatSettings(a.Chat)))
}

// CheckCLI refuses an unknown CLI.
func (b Backend) CheckCLI(cli berth.CLI) error {
	if strings.TrimSpace(string(cli)) != "" && b.Chats.KnownCLI(string(cli)) == "" {
		return fault.Invalid.New("unknown_cli", "There is no CLI %.40q. Choose one of: %s.", cli, strings.Join(b.Chats.CLIs(), ", "))
	}
	return nil
}

// BuildRequest translates a build.
func (b Backend) BuildRequest(wire berth.Build) build.Request {
	r := build.Request{
		Base: strings.TrimSpace(wire.Base), CLI: b.Chats.KnownCLI(string(wire.CLI)), Network: gateway.Policy(wire.Network),
		NoCache: wire.NoCache, Timeout: time.Duration(wire.Timeout) * time.Second,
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

// ChatSettings translates a chat's settings.
func ChatSettings(opts berth.ChatOptions) chat.Settings {
	s := chat.Settings{Model: strings.TrimSpace(opts.Model), Instructions: opts.Instructions, Env: opts.Env, Network: gateway.Policy(opts.Network)}
	for _, server := range opts.Tools.MCP {
		s.MCP = append(s.MCP, driver.MCPServer(server))
	}
	return s
}

// ApplyAgent fills what p leaves open from a named agent. If p names no
// snapshot or sandbox, the agent is built first.
func (b Backend) ApplyAgent(ctx context.Context, name string, p *chat.Params) error {
	a := b.Agents[name]
	if a == nil {
		known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(b.Agents)), ", "), "none")
		return fault.NotFound.New("agent_not_found", "There is no agent %.80q. The server's berth.toml has: %s.", name, known)
	}
	if a.Err != nil {
		return fault.Unconfigured.New("invalid_request", "%v", a.Err)
	}
	own, s := ChatSettings(a.Chat), &p.Settings
	p.CLI, s.Model = cmp.Or(p.CLI, string(a.Build.CLI)), cmp.Or(s.Model, own.Model)
	s.TurnTimeout, s.StallTimeout = a.TurnTimeout, a.StallTimeout
	s.MCP = append(own.MCP, s.MCP...)
	if s.Network == nil {
		s.Network = own.Network
	}
	env := make(map[string]string)
	maps.Copy(env, own.Env)
	maps.Copy(env, s.Env)
	s.Env = env
	if p.SnapshotID != "" || p.SandboxID != "" {
		return nil
	}

	forced := b.Builder.Forced()
	if last := a.built.Load(); last != nil && last.forced == forced {
		p.SnapshotID = last.snapshotID
		if _, err := b.Snapshots.Get(ctx, p.SnapshotID); !fault.NotFound.Is(err) {
			return err
		}
	}
	// The build is the agent's, so it goes on when one impatient client leaves.
	result, err := b.Builder.Build(context.WithoutCancel(ctx), b.BuildRequest(a.Build), func(build.Entry) {})
	if p.SnapshotID = result.Snapshot.ID; err == nil {
		a.built.Store(&built{p.SnapshotID, forced})
	}
	return err
}
