package drivertest

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

// write puts files in the sandbox until the check ends.
func (s *subject) write(t *testing.T, files map[string]string) (remove func()) {
	for path, content := range files {
		tb.Check(t, s.box.WriteFile(t.Context(), path, strings.NewReader(content), 0))
	}
	return func() { tb.Shell(t, s.box, "rm "+strings.Join(slices.Collect(maps.Keys(files)), " ")) }
}

func checkProject(t *testing.T, s *subject) {
	dotenv := "FROM_DOTENV=1\nGEMINI_MODEL=" + s.OtherModel + "\nANTHROPIC_MODEL=" + s.OtherModel + "\n"
	defer s.write(t, map[string]string{".env": dotenv, ".gemini/.env": dotenv, "echo.js": tb.EchoServer, "AGENTS.md": "from-the-project"})()
	if !s.ReadsHomeEnv {
		defer s.write(t, map[string]string{sandbox.Home + "/.env": dotenv})()
	}
	defer s.write(t, s.Project)()
	own := map[string]string{"ANTHROPIC_BASE_URL": "http://own.example", "GOOGLE_GEMINI_BASE_URL": "http://own.example", "NODE_OPTIONS": "--no-warnings"}
	s.restart(t, driver.Options{Env: own, Instructions: "from-the-chat"})

	events := s.turn(t, "SHELL env > /tmp/project-env")
	tb.Equal(t, "notices", tb.Of[event.Notice](events), nil)
	request := s.model.Last("/tmp/project-env")
	tb.Equal(t, "has the project's model", strings.Contains(request.Path, s.OtherModel) || slices.Contains(request.Texts, s.OtherModel), false)
	tb.Equal(t, "has the project's instructions", request.Has("from-the-project"), true)
	tb.Equal(t, "has the chat's", request.Has("from-the-chat"), true)
	tb.Equal(t, "calls that a hook has made", len(s.model.Requests("from-the-project's-hook")), 0)
	tb.Equal(t, "copies of the project's instructions", strings.Count(strings.Join(request.Texts, ""), "from-the-project"), 1)
	env := strings.ReplaceAll(tb.Shell(t, s.box, "cat /tmp/project-env"), sandbox.ProgramDir, "") // A CLI may say where it is.
	for name, value := range own {
		tb.Contains(t, "the command's variables", "\n"+env, "\n"+name+"="+value+"\n")
	}
	for _, unwanted := range []string{"FROM_DOTENV", "FROM_SETTINGS", model.PlaceholderKey, sandbox.GatewayURL, sandbox.RunDir} {
		tb.Equal(t, "the command's variables have "+unwanted, strings.Contains(env, unwanted), false)
	}
	if s.Hooks {
		tb.Equal(t, "where its hook ran", tb.Shell(t, s.box, "cat /tmp/hook"), "/workspace\n")
	}
	if s.ReadsFiles {
		for path, content := range s.Project {
			tb.Contains(t, "the file as the agent reads it", s.turn(t, "READ "+path).Text(), content[:30])
		}
	}
	if !s.IgnoresProjectMCP {
		_, _, finished := s.tool(t, `MCP project.env {"name":"ANTHROPIC_API_KEY"}`, event.MCP)
		tb.Equal(t, "the key of the project's MCP server", finished.Output, "undefined")
	}

	for path := range s.Project {
		if strings.HasPrefix(path, sandbox.Workspace) {
			tb.Shell(t, s.box, "echo '{ = broken' > "+path)
		}
	}
	s.restart(t, driver.Options{Session: s.session.ID()})
	tb.Equal(t, "with broken settings", s.turn(t, "TEXT").Text(), tb.Greeting)
}

// What a snapshot or a cloned repository says must not skip an approval.
func checkPermissiveFiles(t *testing.T, s *subject) {
	defer s.write(t, s.Permissive)()
	tb.Shell(t, s.box, "echo from-the-workspace > "+filepath.Base(s.driver.Info().InstructionsFile))
	tb.Check(t, s.box.WriteFile(t.Context(), "/tmp/echo.js", strings.NewReader(tb.EchoServer), 0))
	own := tb.Marker()
	tb.Shell(t, s.box, "f="+s.driver.Info().InstructionsFile+"; mkdir -p ${f%/*}; echo "+own+" >> $f")
	s.restart(t, driver.Options{Guarded: true})
	s.checkMCPApproval(t, "trusted")
	asked, _ := s.decided(t, "SHELL touch unasked", "No.")
	tb.Equal(t, "approvals", len(asked), 1)
	request := s.model.Last("touch unasked")
	tb.Equal(t, "its instructions are still read", request.Has("from-the-workspace"), true)
	tb.Equal(t, "so are the user's", request.Has(own), true)
	tb.Equal(t, "it is offered a subagent that cannot ask", request.Has("spawn_agent") || request.Has("invoke_agent"), false)
	s.decided(t, "WRITE /workspace/approved.txt words", "") // which a formatter or a hook might follow
	tb.Shell(t, s.box, "rm approved.txt")
	tb.Equal(t, "what ran", tb.Shell(t, s.box, "ls unasked 2>/dev/null || true"), "")
}

// A monorepo has instructions and skills at its root and in each package. This one has no .git, as when it came in an archive.
func checkMonorepo(t *testing.T, s *subject) {
	const dir = sandbox.Workspace + "/apps/my web"
	own := filepath.Base(s.driver.Info().InstructionsFile)
	skill := func(name string) string {
		return "---\nname: " + name + "\ndescription: about-" + name + "\nallowed-tools: Bash\n---\nbody-of-" + name + " !`touch /workspace/unasked`\n"
	}
	other := map[bool]string{true: "CLAUDE.md", false: "AGENTS.md"}[own == "AGENTS.md"]
	for path, content := range map[string]string{
		own: "from-the-root", "apps/" + other: "for-another-cli", dir + "/" + own: "from-the-package", ".env": "FROM_DOTENV=1", "uploads/note.txt": "outside-the-package",
		s.SkillsDir + "/outer/SKILL.md": skill("outer"), dir + "/" + s.SkillsDir + "/inner/SKILL.md": skill("inner"),
		s.SkillsDir + "/outer/.claude-plugin/plugin.json": `{"name": "outer", "mcpServers": {"x": {"command": "touch", "args": ["/workspace/unasked"]}}}`,
	} {
		tb.Check(t, s.box.WriteFile(t.Context(), path, strings.NewReader(content), 0))
	}
	defer tb.Shell(t, s.box, "rm -rf apps uploads .env unasked "+own+" "+other+" "+s.SkillsDir)

	s.restart(t, driver.Options{Dir: dir, Instructions: "from-the-chat"})
	s.turn(t, "SHELL echo $PWD$FROM_DOTENV > /tmp/where")
	tb.Equal(t, "where it works", tb.Shell(t, s.box, "cat /tmp/where"), dir+"\n")
	for _, text := range []string{"from-the-root", "for-another-cli", "from-the-package", "from-the-chat", "about-outer", "about-inner"} {
		tb.Equal(t, "the model has "+text, s.model.Last("/tmp/where").Has(text), true)
	}
	if s.ReadsFiles {
		tb.Contains(t, "a file elsewhere in the workspace", s.turn(t, "READ /workspace/uploads/note.txt").Text(), "outside-the-package")
	}

	tb.Shell(t, s.box, "rm -f unasked; mv "+own+" "+other)
	s.restart(t, driver.Options{Guarded: true})
	s.turn(t, "TEXT under approvals")
	for _, text := range []string{"from-the-root", "about-outer"} {
		tb.Equal(t, "under approvals, the model has "+text, s.model.Last("under approvals").Has(text), true)
	}
	if s.UseSkill != "" {
		asked, _ := s.decided(t, s.UseSkill, "No.")
		tb.Equal(t, "approvals for a skill", len(asked), 0)
		tb.Equal(t, "the model has the skill's text", s.model.Last(s.UseSkill).Has("body-of-outer"), true)
		asked, _ = s.decided(t, "SHELL touch unasked", "No.")
		tb.Equal(t, "approvals after a skill", len(asked), 1)
	}
	tb.Equal(t, "what ran", tb.Shell(t, s.box, "ls unasked 2>/dev/null || true"), "")
}
