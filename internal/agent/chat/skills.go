package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/skill"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/db"
)

// AllSkills returns the chat's own skills, and those of its agent's that they do not replace.
func (s Settings) AllSkills() []skill.Skill { return skill.Over(s.Skills, s.AgentSkills) }

// toolSet returns the chat's tools, with the one that reads its skills.
func (s Settings) toolSet() tools.Set {
	s.Tools.Skills = len(s.Skills)+len(s.AgentSkills) > 0
	return s.Tools
}

func sameSkills(a, b Settings) bool {
	return slices.EqualFunc(slices.Concat(a.Skills, a.AgentSkills), slices.Concat(b.Skills, b.AgentSkills), func(x, y skill.Skill) bool { return x.Digest == y.Digest })
}

// keptSkills returns what must be stored for a chat to have any of these settings.
func keptSkills(settings ...Settings) db.Skills {
	kept := make(db.Skills)
	for _, s := range settings {
		for _, one := range slices.Concat(s.Skills, s.AgentSkills) {
			if one.Files != nil {
				kept[one.Digest] = one.Files
			} else if kept[one.Digest] == nil {
				kept[one.Digest] = nil
			}
		}
	}
	return kept
}

// loadSkill returns one of c's skills with its files.
func (s *Service) loadSkill(ctx context.Context, c Chat, one skill.Skill) (_ skill.Skill, err error) {
	if one.Files == nil {
		err = s.cfg.DB.ReadSkill(tenant.With(ctx, c.Tenant), one.Digest, &one.Files)
	}
	return one, err
}

// installSkills puts c's skills in the sandbox where its CLI is to run, and returns the instructions that tell of them.
func (s *Service) installSkills(ctx context.Context, c Chat, box *sandbox.Sandbox, cli driver.Info) (_ string, err error) {
	skills := c.Settings.AllSkills()
	for i := range skills {
		if skills[i], err = s.loadSkill(ctx, c, skills[i]); err != nil {
			return "", err
		}
	}
	var tool string
	if cli.Has(driver.Tools) {
		tool = fmt.Sprintf("the tool %s of the MCP server %s", tools.ReadSkill, c.Settings.Tools.OwnServer())
	}
	return skill.Instructions(skills, tool), skill.Install(ctx, box, skills)
}

// readSkill is the tool with which the agent reads a skill. Unlike a command, it needs no approval and no shell.
func (s *Service) readSkill(ctx context.Context, c Chat, input json.RawMessage) (string, error) {
	var wanted struct{ Name, Path string }
	if err := json.Unmarshal(input, &wanted); err != nil {
		return "", fault.BadRequest("The input cannot be read: %v", err)
	}
	found, err := skill.Find(c.Settings.AllSkills(), wanted.Name)
	if err == nil {
		found, err = s.loadSkill(ctx, c, found)
	}
	if err != nil {
		return "", err
	}
	return found.Text(wanted.Path)
}
