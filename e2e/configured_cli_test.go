package e2e

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// brokenCLI is a configured CLI that only complains.
const brokenCLI = `
[clis.mine]
api = "openai"
command = ["sh", "-c", "echo No such flag. >&2; exit 2"]
`

func TestACLIThatLeavesTheFile(t *testing.T) {
	t.Parallel()
	config := withConfig(t, brokenCLI+"[agents.filed]\ncli = 'mine'")
	s := newServer(t, config, "AGENT_TYPE=Mine")
	chat := s.chat(t, berth.ChatOptions{})
	tb.Equal(t, "the CLIs of AGENT_TYPE and of an agent", []berth.CLI{chat.CLI, s.chat(t, berth.ChatOptions{Agent: "filed"}).CLI}, []berth.CLI{"mine", "mine"})
	tb.Must(s.PutAgent(t.Context(), "stored", berth.AgentSpec{CLI: "mine"}))(t)
	choose := func(provider string) error {
		_, err := s.UpdateTenant(t.Context(), "default", berth.TenantPatch{CLIProviders: map[string]string{"mine": provider}})
		return err
	}
	tb.Check(t, choose("openai"))
	refused(t, choose("google"), 422, "provider_mismatch", "mine")
	tb.Check(t, chat.WriteFile(t.Context(), "kept.txt", strings.NewReader("kept")))
	tb.Contains(t, "the error", try(t, chat, "TEXT").Error.Message, "No such flag.")

	tb.Check(t, s.stop())
	tb.Check(t, os.WriteFile(strings.TrimPrefix(config, "--config="), nil, 0o644))
	s.start(t)
	const gone = `no longer has the CLI "mine"`
	refused(t, sendError(t, chat, "TEXT"), 422, "unknown_cli", gone, "[clis.mine]")
	_, err := chat.Post(t.Context(), berth.Post{Message: berth.Message{Text: "TEXT"}})
	refused(t, err, 422, "unknown_cli", gone)
	_, err = s.NewChat(t.Context(), berth.ChatOptions{Agent: "stored"})
	refused(t, err, 422, "unknown_cli", "mine")
	tb.Check(t, choose(""))

	tb.Equal(t, "its turn", tb.Must(chat.Turn(t.Context(), 1))(t).Status, "failed")
	file := tb.Must(chat.OpenFile(t.Context(), "kept.txt"))(t)
	defer file.Close()
	tb.Equal(t, "its file, read and in a command", []string{string(tb.Must(io.ReadAll(file))(t)), shell(t, chat, "cat kept.txt")}, []string{"kept", "kept"})
	tb.Must(chat.Update(t.Context(), berth.ChatPatch{Metadata: map[string]*string{"a": new("b")}}))(t)
	tb.Check(t, chat.Rewind(t.Context(), 0))
	tb.Check(t, chat.Delete(t.Context()))
}

// doctor runs "berth doctor" with a berth.toml, and checks that it leaves nothing in or beside the data directory.
func doctor(t *testing.T, config string, args ...string) outcome {
	needBinary(t)
	dir := tb.TempDir(t)
	// It would fail if it used the server's database.
	term := terminal{t, []string{withRegistries, "BERTH_DATABASE_URL=postgres://127.0.0.1:1/none"}}
	result := term.run("", append([]string{"doctor", withConfig(t, config), "--data-dir", filepath.Join(dir, "data")}, args...)...)
	tb.Equal(t, "what it has left", len(tb.Must(os.ReadDir(dir))(t)), 0)
	return result
}

// marks returns the start of each line that "berth doctor" has printed for a check.
func (o outcome) marks() (list []string) {
	for _, line := range regexp.MustCompile(`(?m)^\S.{20}`).FindAllString(o.stdout, -1) {
		list = append(list, strings.Join(strings.Fields(line), " "))
	}
	return list
}

func TestDoctorExplainsABrokenCLI(t *testing.T) {
	t.Parallel()
	broken := doctor(t, brokenCLI, "--cli", "mine").want(t, 1)
	tb.Equal(t, "the checks", broken.marks(), []string{"ok Install", "ok Server", "FAIL Text"})
	tb.Contains(t, "the explanation", broken.stdout, "No such flag.", "In [clis.mine]", "{base_url}")
	tb.Contains(t, "an unknown name", doctor(t, brokenCLI, "--cli", "yours").want(t, 1).stdout, `there is no CLI "yours"`, "mine")
	tb.Contains(t, "a pin", doctor(t, "clis.codex.version = '0.0.1'").stdout, "codex is pinned to 0.0.1, which is untested")
}

func TestDoctorPassesTheDocumentedQwenCode(t *testing.T) {
	t.Parallel()
	blocks := samples(t, "docs/acp.md", "toml")
	config := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, "[clis.qwen]") })]
	want := []string{"ok Install", "ok Server", "ok Text", "ok Usage", "ok Command", "ok Edit", "ok Cancel", "ok Resume", "ok MCP tool", "ok Approval"}
	for _, cli := range []berth.CLI{"qwen", berth.OpenCode, berth.Codex, berth.Claude, berth.Gemini}[:rounds(1, 5)] {
		tb.Equal(t, "the checks of "+string(cli), doctor(t, config, "--cli", string(cli)).want(t, 0).marks(), want)
	}
}
