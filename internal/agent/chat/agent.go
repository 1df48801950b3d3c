package chat

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/berth/berth/internal/agent/catalog"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox"
)

// CheckAgent reports what would make every chat of one of the tenant's agents fail.
func (s *Service) CheckAgent(ctx context.Context, a catalog.Defaults) error {
	provider := s.checkProvider(tenant.Of(ctx), s.clis.Known(a.CLI), a.Provider)
	settings := Options{Instructions: a.Instructions}.settings(0, a)
	return cmp.Or(s.clis.Check(a.CLI), provider, s.checkSettings(settings), s.checkFeatures(s.clis.Known(a.CLI), settings, Message{}))
}

// CheckAgentLimits refuses an agent that asks for more than the tenant's other chats get.
func (s *Service) CheckAgentLimits(ctx context.Context, a catalog.Defaults) error {
	for _, limit := range []struct {
		name        string
		asked, most time.Duration
	}{
		{"turn_timeout", a.TurnTimeout, s.cfg.TurnTimeout},
		{"stall_timeout", a.StallTimeout, s.cfg.StallTimeout},
		{"call_timeout", a.CallTimeout, s.callTimeout(Chat{})},
	} {
		if limit.asked > limit.most {
			return fault.Forbidden.New("admin_only", "Only the server's admin key can raise limits.%s above the server's %s.", limit.name, limit.most)
		}
	}
	return s.checkModel(ctx, a.Model)
}

// A Move takes a chat to another version of its agent.
type Move struct {
	Version  int
	Defaults catalog.Defaults
}

var errNoAgent = fault.BadRequest("agent_version is for a chat with a named agent.")

// Resolve looks up what a patch of c needs of its agent, so that it can be applied at any later time. [catalog.Latest] may have to be built first.
func (s *Service) Resolve(ctx context.Context, c Chat, p Patch) (_ Patch, err error) {
	name := c.Settings.Agent
	if name != "" && c.Settings.Inheritance == nil && (p.AgentVersion != 0 || p.Tools != nil) {
		original, err := s.cfg.Agents.Original(ctx, name)
		if p.Original = &original; err != nil {
			return p, err
		}
	}
	var v *catalog.Version
	switch {
	case p.AgentVersion == 0:
		return p, nil
	case name == "":
		return p, errNoAgent
	case p.AgentVersion == catalog.Latest:
		v, err = s.cfg.Agents.Ready(ctx, name, catalog.Latest, nil)
	default:
		v, err = s.cfg.Agents.Get(ctx, name, p.AgentVersion)
	}
	if err != nil {
		return p, err
	}
	if v.Failed() {
		return p, fault.Unconfigured.New(v.ErrorCode, "Version %d of %s cannot be built. %s", v.Number, name, v.Error)
	}
	if v.CLI != "" && v.CLI != c.CLI {
		return p, fault.Conflict.New("cli_mismatch", "Version %d of %s runs %s, and this chat runs %s. Fork the chat to that version instead.", v.Number, name, v.CLI, c.CLI)
	}
	p.Move = &Move{v.Number, v.Defaults}
	return p, nil
}

// instructionsMark is the file that has the revision of the agent's instructions, once they have been written over the snapshot's.
const instructionsMark = sandbox.Home + "/.berth-instructions"

// instructionsRevision names the instructions that replace those of c's snapshot, or is "".
func (c Chat) instructionsRevision() string {
	if text := c.Settings.AgentInstructions; text != nil {
		return c.CLI + " " + hashOf(*text)
	}
	return ""
}

// replaceInstructions puts those of the version that c has moved to where its snapshot has another version's.
// It does so once, since the agent may add to the CLI's file. A rewind takes the mark back with it.
func (c Chat) replaceInstructions(ctx context.Context, box *sandbox.Sandbox, cli driver.Info) error {
	text, want := c.Settings.AgentInstructions, c.instructionsRevision()
	if text == nil {
		return nil
	}
	if have, _ := box.ReadFile(ctx, instructionsMark, int64(len(want))); string(have) == want {
		return nil
	}
	if err := driver.SetSnapshotInstructions(ctx, box, []driver.Info{cli}, *text); err != nil {
		return err
	}
	return box.WriteFile(ctx, instructionsMark, strings.NewReader(want), 0)
}
