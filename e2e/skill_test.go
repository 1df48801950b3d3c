package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

const readPDFSkill = `MCP berth.read_skill {"name": "pdf"}`

func pdfSkill(steps string) berth.Skill {
	return berth.Skill{
		Content: "---\nname: pdf\ndescription: Use for " + steps + ".\n---\nSteps: " + steps,
		Files:   []berth.File{{Path: "scripts/fill", Content: []byte("#!/bin/sh\necho filled by " + steps), Mode: 0o755}},
	}
}

// toldOf returns whether a chat's next call to the model has each text.
func toldOf(t *testing.T, chat *berth.Chat, texts ...string) (has []bool) {
	t.Helper()
	mark := unique()
	say(t, chat, "TEXT "+mark)
	for _, text := range texts {
		has = append(has, scriptedModel.Last(mark).Has(text))
	}
	return has
}

func TestSkillsReachEveryCLI(t *testing.T) {
	t.Parallel()
	s := sharedBinary(t)
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		// With no shell, and under approvals, a CLI's own way to read a skill would fail.
		steps := unique()
		chat := s.chat(t, berth.ChatOptions{CLI: cli, Skills: []berth.Skill{pdfSkill(steps)}, Tools: berth.Tools{Shell: new(false)}, Approvals: berth.ApprovalsAlways})
		tb.Equal(t, "it is listed, and not yet read", toldOf(t, chat, "- pdf: Use for "+steps, "Steps: "+steps), []bool{true, false})
		read := say(t, chat, readPDFSkill)
		tb.Contains(t, "the skill", read.Text(), "Steps: "+steps, "scripts/fill")
		tb.Equal(t, "approvals", tb.Of[event.CallRequested](read.Events), nil)
	})
}

func TestAChatsSkills(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	ctx, script := t.Context(), "SHELL /run/berth/skills/pdf/scripts/fill"
	chat := s.chat(t, berth.ChatOptions{Skills: []berth.Skill{pdfSkill("one")}})
	tb.Equal(t, "listed", chat.Skills, []berth.SkillInfo{{Name: "pdf", Description: "Use for one."}})
	tb.Contains(t, "its script", say(t, chat, script).Text(), "filled by one")
	fork := tb.Must(chat.Fork(ctx, berth.ForkOptions{}))(t)

	tb.Must(chat.Update(ctx, berth.ChatPatch{Skills: []berth.Skill{pdfSkill("two")}}))(t)
	tb.Check(t, chat.Rewind(ctx, 0))
	tb.Contains(t, "after a change and a rewind", say(t, chat, script).Text(), "filled by two")
	tb.Contains(t, "an unknown one", say(t, chat, `MCP berth.read_skill {"name": "xls"}`).Text(), `There is no skill "xls". There are: pdf.`)

	_, err := chat.Update(ctx, berth.ChatPatch{Skills: []berth.Skill{{Content: "No front matter."}}})
	refused(t, err, 422, "invalid_request", "needs a name and a description")
	tb.Must(chat.Update(ctx, berth.ChatPatch{Skills: []berth.Skill{}}))(t)
	tb.Equal(t, "once removed", toldOf(t, chat, "- pdf:"), []bool{false})
	tb.Equal(t, "its files", shell(t, chat, "ls /run/berth | grep -c skills || true"), "0")

	tb.Check(t, chat.Delete(ctx))
	tb.Contains(t, "in the fork", say(t, fork, readPDFSkill).Text(), "Steps: one")
	tb.Check(t, fork.Delete(ctx))
}

func TestAnAgentsSkills(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"pdf/SKILL.md": pdfSkill("the file").Content, "pdf/.env": "KEY=secret", "pdf/ref/a.md": "More.",
		"xls/SKILL.md": "---\r\nname: xls\r\ndescription: Sheets.\r\n---\r\n", "README.md": "No skill.",
	} {
		tb.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		tb.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	s := configured(t, "[agents.clerk]\nskills = [{ source = '"+dir+"' }]")
	ctx := t.Context()
	chat := s.chat(t, berth.ChatOptions{Agent: "clerk"})
	tb.Contains(t, "from a folder", say(t, chat, readPDFSkill).Text(), "Steps: the file", "are: SKILL.md, ref/a.md.")
	own := s.chat(t, berth.ChatOptions{Agent: "clerk", Skills: []berth.Skill{pdfSkill("its own")}})
	tb.Equal(t, "a chat's own wins", toldOf(t, own, "Use for its own", "Use for the file", "- xls: Sheets."), []bool{true, false, true})

	put := func(steps string) {
		tb.Must(s.PutAgent(ctx, "filler", berth.AgentSpec{Skills: []berth.AgentSkill{{Content: pdfSkill(steps).Content}}}))(t)
	}
	put("one")
	chat = s.chat(t, berth.ChatOptions{Agent: "filler"})
	put("two")
	tb.Contains(t, "pinned", say(t, chat, readPDFSkill).Text(), "Steps: one")
	tb.Must(chat.Update(ctx, berth.ChatPatch{AgentVersion: berth.Latest}))(t)
	tb.Check(t, s.DeleteAgent(ctx, "filler"))
	tb.Contains(t, "moved, and its agent deleted", say(t, chat, readPDFSkill).Text(), "Steps: two")

	_, err := s.PutAgent(ctx, "bad", berth.AgentSpec{Skills: []berth.AgentSkill{{Content: "No front matter."}}})
	refused(t, err, 422, "invalid_request", "needs a name and a description")
}
