package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// runIn is [terminal.run] in a directory.
func (term terminal) runIn(dir string, args ...string) outcome {
	var stdout, stderr strings.Builder
	cmd := term.command(args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	_ = cmd.Run()
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func TestARunningServerTakesUpItsFile(t *testing.T) {
	t.Parallel()
	dir, home := tb.TempDir(t), "XDG_CONFIG_HOME="+t.TempDir()
	write := func(text string) { tb.Check(t, os.WriteFile(dir+"/berth.toml", []byte(text), 0o644)) }
	write("agents.gone = {}\nagents.a.setup = ['echo one > made']")
	s := (&server{dir: dir + "/data"}).launch(t, home) // It finds the file in its working directory, so that needs trust.
	term := terminal{t, []string{home, "BERTH_DATA_DIR=" + s.dir}}
	made := func() string { return shell(t, s.chat(t, berth.ChatOptions{Agent: "a"}), "cat made") }
	hangUp := func(logged string) {
		t.Helper()
		before := len(s.log())
		tb.Check(t, s.cmd.Process.Signal(syscall.SIGHUP))
		tb.Eventually(t, "the server logs "+logged, func() bool { return strings.Contains(s.log()[before:], logged) })
	}

	write("agents.a.setup = ['echo two > made']")
	id := term.runIn(dir, "build").want(t, 0, "a: changed, version 2", "gone: removed", "[1] bash -ec echo two").stdout
	tb.Equal(t, "the snapshot", id, tb.Must(s.Agent(t.Context(), "a"))(t).SnapshotID+"\n")
	tb.Equal(t, "after berth build", made(), "two")
	tb.Equal(t, "it still warns", strings.Contains(term.runIn(dir, "run", "--agent", "gone", "hi").want(t, 1).stderr, "warning"), false)

	write("agents.a.setup = ['echo three > made']")
	hangUp("took up")
	tb.Equal(t, "after SIGHUP", made(), "three")

	for _, bad := range [][2]string{{"clii = 1", "there is no key agents.b.clii"}, {"cli = 'cursor'", "cursor"}, {"files = [{ source = 'berth.toml' }]", "berth trust"}} {
		write("agents.a.setup = ['echo four > made']\nagents.b." + bad[0])
		hangUp(bad[1])
		term.runIn(dir, "build").want(t, 1, bad[1])
		tb.Equal(t, "the version after "+bad[0], tb.Must(s.Agent(t.Context(), "a"))(t).Version, 3)
	}
	term.runIn(dir, "trust").want(t, 0)
	term.runIn(t.TempDir(), "build", "a").want(t, 0, "a: changed, version 4", "b: added")

	// Another file makes snapshots, and leaves the server's agents alone.
	write("agents.a.setup = ['echo five > made']")
	other := t.TempDir()
	tb.Check(t, os.WriteFile(other+"/berth.toml", []byte("agents.a.setup = ['echo other > made']"), 0o644))
	term.runIn(other, "build").want(t, 0, "berth agents apply", "echo other")
	tb.Equal(t, "after another file's build", made(), "four")
	tb.Equal(t, "apply", term.runIn(dir, "agents", "apply").want(t, 0).stdout, "a: changed, version 5\nb: removed\n")
}

func TestAgentCommands(t *testing.T) {
	t.Parallel()
	s, dir := newServer(t).as(t, "team"), t.TempDir()
	term := terminal{t, []string{"BERTH_URL=" + s.url, "BERTH_TOKEN=" + s.key, "BERTH_DATA_DIR=" + dir}}
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		tb.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		tb.Check(t, os.WriteFile(path, []byte(text), 0o755))
		return path
	}
	write("data/bytes", "\xff\x00")
	write("data/.env", "PRIVATE=1")
	write(".env", "DOCS_TOKEN=made-up-token")
	toml := write("team.toml", `
		agents.spare.tools.mcp.docs = { url = "https://mcp.example.com", token_env = "DOCS_TOKEN" }
		agents.helper = { files = [{ source = "data" }], setup = ["echo one | tee made"] }`)
	tb.Equal(t, "apply", term.run("", "agents", "apply", toml).want(t, 0).stdout, "helper: added, version 1\nspare: added, version 1\n")
	tb.Equal(t, "again", term.run("", "agents", "apply", toml, "helper").want(t, 0).stdout, "helper: unchanged, version 1\n")
	tb.Contains(t, "the token", term.run("", "agents", "show", "spare").want(t, 0).stdout, `"Authorization": "(sealed)"`)
	first := term.run("", "run", "--agent", "helper", "SHELL ls -A data; test -x data/bytes && od -An -tx1 data/bytes").want(t, 0, "Waiting for the build", "Step 2: bash")
	tb.Equal(t, "its files", strings.Contains(first.stdout, "ff 00") && !strings.Contains(first.stdout, ".env"), true)

	json := write("helper.json", "\ufeff{\r\n\"setup\": [\"echo two > made\"]}\r\n")
	tb.Contains(t, "the snapshot", term.run("", "agents", "apply", "--build", json).want(t, 0, "helper: changed, version 2").stdout, "snap_")
	term.run(`{"setup": ["echo oh no; false"]}`, "agents", "apply", "-", "helper").want(t, 0)
	term.run("", "build", "helper").want(t, 1, "oh no")
	tb.Contains(t, "the list", term.run("", "agents").want(t, 0).stdout, "failed (new chats get 2)", "spare")
	tb.Contains(t, "show", term.run("", "agents", "show", "helper", "--version", "2").want(t, 0).stdout, "for new chats", "failed", "echo two > made")
	tb.Contains(t, "an old version", term.run("", "run", "--agent", "helper", "--agent-version", "1", "SHELL cat made").want(t, 0).stdout, "one")
	fork := strings.TrimSpace(term.run("", "chats", "fork", first.chat(), "--agent-version", "latest").want(t, 0).stdout)
	tb.Equal(t, "a fork", shell(t, tb.Must(s.Chat(t.Context(), fork))(t), "cat made"), "two")
	term.run("", "run", "--chat", first.chat(), "--agent-version", "2", "TEXT").want(t, 0)
	tb.Equal(t, "chats on version 2", strings.Count(term.run("", "chats").want(t, 0).stdout, "helper, version 2"), 2)

	ids := regexp.MustCompile(`build_\w+`).FindAllString(term.run("", "builds", "--agent", "helper").want(t, 0).stdout, -1)
	tb.Equal(t, "builds", len(ids), 3)
	tb.Contains(t, "a log", term.run("", "builds", "log", ids[2]).want(t, 0).stdout, "[2] bash -ec echo one | tee made\none\nBuilt snap_")
	tb.Contains(t, "a failed one", term.run("", "builds", "log", "-f", ids[0]).want(t, 1, "exited with code 1").stdout, "oh no")
	term.run("", "builds", "cancel", ids[0]).want(t, 1, "is running")

	for input, cause := range map[string]string{`{"setups": []}`: "setups", "": "JSON object", `{} {}`: "more text", `{"files": [{"source": "gone"}]}`: "gone"} {
		term.run(input, "agents", "apply", "-", "bad").want(t, 1, cause)
	}
	term.run("", "agents", "apply", toml, "nope").want(t, 1, "helper, spare")
	term.run("", "run", "--agent", "helper", "--agent-version", "0", "hi").want(t, 2, "from 1")
	term.run("", "agents", "delete", "helper", "spare").want(t, 0)
	tb.Equal(t, "what is left", fmt.Sprint(tb.Must(s.Agents(t.Context()))(t)), "[]")
}
