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
	defer s.write(t, map[string]string{".env": dotenv, ".gemini/.env": dotenv, sandbox.Home + "/.env": dotenv, "echo.js": tb.EchoServer, "AGENTS.md": "from-the-project"})()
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
	env := tb.Shell(t, s.box, "cat /tmp/project-env")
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
	_, _, finished := s.tool(t, `MCP project.env {"name":"ANTHROPIC_API_KEY"}`, event.MCP)
	tb.Equal(t, "the key of the project's MCP server", finished.Output, "undefined")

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
	s.restart(t, driver.Options{Guarded: true})
	asked, _ := s.decided(t, "SHELL touch unasked", "No.")
	tb.Equal(t, "approvals", len(asked), 1)
	request := s.model.Last("touch unasked")
	tb.Equal(t, "its instructions are still read", request.Has("from-the-workspace"), true)
	tb.Equal(t, "it is offered a subagent that cannot ask", request.Has("spawn_agent") || request.Has("invoke_agent"), false)
	tb.Equal(t, "what ran", tb.Shell(t, s.box, "ls unasked 2>/dev/null || true"), "")
}
