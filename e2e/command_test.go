package e2e

import (
	"bufio"
	"bytes"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/server/datadir"
	tb "github.com/berth/berth/internal/testbed"
)

// A terminal runs berth's commands with the same variables.
type terminal struct {
	t   *testing.T
	env []string
}

type outcome struct {
	code           int
	stdout, stderr string
}

func (term terminal) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(term.t.Context(), tb.Binary(term.t), args...)
	cmd.Env = environ(term.env...)
	return cmd
}

func (term terminal) run(stdin string, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	cmd := term.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	_ = cmd.Run()
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (o outcome) want(t *testing.T, code int, inStderr ...string) outcome {
	t.Helper()
	if o.code != code {
		t.Fatalf("exit code %d, want %d\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	tb.Contains(t, "stderr", o.stderr, inStderr...)
	return o
}

func (o outcome) chat() string { return regexp.MustCompile(`chat_\w+`).FindString(o.stderr) }

// Each command here runs a server for its own duration.
func TestCommandsWithNoServer(t *testing.T) {
	t.Parallel()
	needBinary(t)
	dir := tb.TempDir(t)
	term := terminal{t, []string{"BERTH_DATA_DIR=" + dir, "BERTH_TOKEN="}}
	mark := unique()
	demo := term.run("", "run", "--scripted", "--cli", "codex", "DEMO "+mark).want(t, 0, "scripted model", "edit /workspace/primes.js", "$ node primes.js")
	tb.Equal(t, "the answer", demo.stdout, "I wrote primes.js and ran it. The first ten primes are 2 3 5 7 11 13 17 19 23 29.\n")
	tb.Equal(t, "calls to the URL that --scripted ignores", len(scriptedModel.Requests(mark)), 0)
	chat := demo.chat()

	// With keys, it calls their provider, and does not claim to be scripted.
	second := term.run("\ufeffRECALL\r\n", "run", "--chat", chat).want(t, 0)
	tb.Equal(t, "the answer", second.stdout, "First prompt: DEMO "+mark+"\n")
	tb.Equal(t, "says scripted", strings.Contains(second.stderr, "scripted"), false)

	lines := reply{body: term.run("", "run", "--json", "--chat", chat, "ERR401").want(t, 1, "scripted 401").stdout}.lines(t)
	tb.Equal[any](t, "the last event", lines[len(lines)-1]["status"], "failed")

	binary := string(randomBytes(1 << 20))
	tb.Equal(t, "exec", term.run(binary, "exec", chat, "--", "sh", "-c", "cat; ls >&2; exit 9").want(t, 9, "primes.js").stdout == binary, true)
	term.run("", "exec", chat, "--", "nope").want(t, 127, "nope")

	term.run(" \n", "run").want(t, 1, "blank")
	term.run("", "run", "--cli", "cursor", "hi").want(t, 1, "cursor")
	term.run("", "run", "--chat", "nope", "hi").want(t, 1, "nope")
	term.run("", "run", "--chat", chat, "--model", "m", "hi").want(t, 2, "model")
	full := term.command("run", "--chat", chat, "TEXT")
	full.Stdout = tb.Must(os.OpenFile("/dev/full", os.O_WRONLY, 0))(t)
	tb.Equal(t, "fails when it cannot print", full.Run() != nil, true)
	term.run("", "run", "--frobnicate").want(t, 2, "--frobnicate")
	terminal{t, append(term.env, "OPENAI_API_KEY=")}.run("", "run", "--cli", "codex", "hi").want(t, 1, "CODEX_API_KEY or OPENAI_API_KEY", "runs codex", "--scripted")

	tb.Equal(t, "chats", len(reply{body: term.run("", "chats", "--json").want(t, 0).stdout}.lines(t)), 1)
	tb.Contains(t, "show", term.run("", "chats", "show", chat).want(t, 0).stdout, "[2] > RECALL", "(failed: ")
	term.run("", "chats", "rm", chat).want(t, 0)
	tb.Equal(t, "the list", strings.Count(term.run("", "chats").want(t, 0).stdout, "\n"), 1)

	tb.Equal(t, "the key file's mode", tb.Must(os.Stat(filepath.Join(dir, "token")))(t).Mode(), 0o600)
	tb.Contains(t, "doctor", term.run("", "doctor").want(t, 0).stdout, "ok    Sandbox", "ok    Key for codex")
	tb.Contains(t, "version", term.run("", "version").want(t, 0).stdout, "berth ")
}

func TestCommandsFindTheServer(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	for _, setting := range []string{"BERTH_URL=" + s.url + "/", "BERTH_DATA_DIR=" + s.dir} {
		term := terminal{t, []string{"BERTH_DATA_DIR=" + t.TempDir(), setting}}
		tb.Contains(t, "chats", term.run("", "chats").want(t, 0).stdout, chat.ID)
		term.run("", "run", "--scripted", "hi").want(t, 1, "real models")
	}

	cmd := terminal{t, []string{"BERTH_URL=" + s.url}}.command("run", "--chat", chat.ID, "SLOW 5000")
	stdout := bufio.NewReader(tb.Must(cmd.StdoutPipe())(t))
	tb.Check(t, cmd.Start())
	tb.Must(stdout.ReadByte())(t)
	tb.Check(t, cmd.Process.Signal(os.Interrupt))
	tb.Must(io.ReadAll(stdout))(t)
	_ = cmd.Wait()
	tb.Equal(t, "exit code after Ctrl-C", cmd.ProcessState.ExitCode(), 130)
	tb.Equal(t, "the turn", tb.Must(chat.Turn(t.Context(), 1))(t).Status, string(event.Cancelled))
}

func TestCommandsDoNotFallBackToTheAdminKey(t *testing.T) {
	t.Parallel()
	s := newBinary(t, "BERTH_TOKEN=", onSQLite)
	s.Client = berth.NewClient(s.url, datadir.Dir(s.dir).Token())
	tenant, dir := s.as(t, "a"), "BERTH_DATA_DIR="+s.dir
	terminal{t, []string{dir, "BERTH_URL=" + s.url, "BERTH_TOKEN="}}.run("", "keys").want(t, 1, "key is missing")

	unset := terminal{t, []string{dir, "BERTH_URL=" + s.url}}.command("keys")
	unset.Env = slices.DeleteFunc(unset.Env, func(entry string) bool { return strings.HasPrefix(entry, "BERTH_TOKEN=") })
	tb.Contains(t, "with no token named", string(tb.Must(unset.Output())(t)), tenant.keyID)

	tb.Check(t, s.stop())
	terminal{t, []string{dir, "BERTH_TOKEN=" + tenant.key}}.run("", "keys").want(t, 1, "Only the server's admin key")
}

func TestCommandsNameAServerThatIsGone(t *testing.T) {
	t.Parallel()
	gone := httptest.NewServer(nil)
	gone.Close()
	terminal{t, []string{"BERTH_URL=" + gone.URL}}.run("", "chats").want(t, 1, "no server answers at BERTH_URL", gone.Listener.Addr().String())
}

func TestCommandsWarnOfSettingsThatTheServerHasNotRead(t *testing.T) {
	t.Parallel()
	s, config := sharedServer(t), filepath.Join(t.TempDir(), "berth.toml")
	tb.Check(t, os.WriteFile(config, []byte("[agents.late]"), 0o644))
	term := terminal{t, []string{"BERTH_DATA_DIR=" + s.dir, "BERTH_CONFIG=" + config}}
	for changed, want := range map[time.Time]bool{time.Now().Add(time.Hour): true, time.Unix(1, 0): false} {
		tb.Check(t, os.Chtimes(config, changed, changed))
		stderr := term.run("", "run", "--agent", "late", "hi").want(t, 1, `There is no agent "late"`).stderr
		tb.Equal(t, "warns", strings.Contains(stderr, config+" has changed since the server started"), want)
	}
}

func TestServeRefusals(t *testing.T) {
	t.Parallel()
	s := sharedBinary(t)
	term := terminal{t, nil}
	term.run("", "serve", "--data-dir", s.dir, "--listen", "127.0.0.1:0").want(t, 1, "in use by another berth server", datadir.Dir(s.dir).URL())
	address := strings.TrimPrefix(s.url, "http://")
	term.run("", "serve", "--data-dir", tb.TempDir(t), "--listen", address).want(t, 1, address, "already in use")
	term.run("", "serve", "--data-dir", tb.TempDir(t), "--listen", "8470").want(t, 1, "--listen must be a host and a port")
	terminal{t, []string{"OPENAI_BASE_URL=localhost"}}.run("", "serve", "--data-dir", tb.TempDir(t), "--listen", "127.0.0.1:0").want(t, 1, "OPENAI_BASE_URL")

	theirs := tb.TempDir(t)
	tb.Check(t, os.MkdirAll(theirs+"/scratch/thesis", 0o755))
	term.run("", "serve", "--data-dir", theirs).want(t, 1, "not a berth data directory")
	tb.Must(os.Stat(theirs + "/scratch/thesis"))(t)
	tb.Equal(t, "the first server", s.request(t, "GET", "/healthz", "").status, 200)
}

func TestCommandsShareAServer(t *testing.T) {
	t.Parallel()
	needBinary(t)
	term := terminal{t, []string{"BERTH_DATA_DIR=" + tb.TempDir(t)}}
	chat := term.run("", "run", "--scripted", "--cli", "codex", "TEXT").want(t, 0, "--scripted --chat").chat()
	start := func(args ...string) (*exec.Cmd, io.WriteCloser, *bufio.Reader) {
		cmd := term.command(args...)
		stdin, stdout := tb.Must(cmd.StdinPipe())(t), bufio.NewReader(tb.Must(cmd.StdoutPipe())(t))
		tb.Check(t, cmd.Start())
		tb.Must(stdout.ReadByte())(t)
		return cmd, stdin, stdout
	}
	holder, _, _ := start("run", "--scripted", "--cli", "codex", "SLOW 5000")
	term.run("", "run", "TEXT").want(t, 1, "scripted model")
	guest, stdin, stdout := start("exec", chat, "--", "sh", "-c", "printf x; cat")

	tb.Check(t, holder.Process.Signal(os.Interrupt))
	tb.Eventually(t, "the holder's turn has ended", func() bool { return !strings.Contains(term.run("", "chats").stdout, "running") })
	tb.Must(io.WriteString(stdin, "still here"))(t)
	tb.Check(t, stdin.Close())
	tb.Equal(t, "output", string(tb.Must(io.ReadAll(stdout))(t)), "still here")
	tb.Check(t, guest.Wait())
	_ = holder.Wait()
	tb.Equal(t, "the holder's exit code", holder.ProcessState.ExitCode(), 130)
}

func TestRunAsksForApproval(t *testing.T) {
	t.Parallel()
	term := terminal{t, []string{"BERTH_URL=" + sharedServer(t).url}}
	chat := term.run("Yes\r\n", "run", "--cli", "claude", "--approvals", "always", "SHELL touch approved").want(t, 0, "touch approved\nAllow this command? [y/N]").chat()
	term.run("\n", "run", "--chat", chat, "WRITE /workspace/denied some\u202ewords").want(t, 0, `some\u202ewords`, "Allow this edit?")
	tb.Contains(t, "with no input", term.run("", "run", "--chat", chat, "SHELL touch unattended").want(t, 0).stdout, "nobody at a terminal")
	tb.Equal(t, "what ran", term.run("", "exec", chat, "--", "ls").stdout, "approved\n")
	term.run("", "run", "--approvals", "often", "hi").want(t, 1, "never or always")

	chat = term.run("always\n", "run", "--ask", "mkdir", "--deny", "path:.env", "SHELL mkdir -p a").want(t, 0, "Allow this command?").chat()
	term.run("", "run", "--chat", chat, "SHELL mkdir -p a").want(t, 0, "approved by an earlier answer")
	term.run("", "run", "--chat", chat, "WRITE /workspace/.env x").want(t, 0, `denied by the rule deny path ".env"`)
	listed := strings.Fields(term.run("", "chats", "remembered", chat).want(t, 0).stdout)
	tb.Equal(t, "the list", strings.Join(listed[4:], " "), `always "mkdir -p a"`)
	term.run("", "chats", "forget", chat, listed[3]).want(t, 0)
	term.run("never\n", "run", "--chat", chat, "SHELL mkdir -p a").want(t, 0, "Allow this command?")
	term.run("", "run", "--chat", chat, "SHELL mkdir -p a").want(t, 0, "denied by an earlier answer")
}

func TestBadAgentStopsServe(t *testing.T) {
	t.Parallel()
	needBinary(t)
	dir := tb.TempDir(t)
	for setting, want := range map[string]string{
		"tools.browser.relay_url = ''":                             "agents.a: tools.browser.relayUrl is empty.",
		"tools.browser = true\nenv.BROWSER_TOOL_RELAY_TOKEN = 't'": "Missing required environment variable: BROWSER_TOOL_RELAY_URL",
		"approvals = 'often'":                                      `"never" or "always"`,
	} {
		tb.Check(t, os.WriteFile(dir+"/berth.toml", []byte("[agents.a]\n"+setting), 0o644))
		terminal{t, nil}.run("", "serve", "--listen=127.0.0.1:0", "--data-dir="+dir+"/data", "--config="+dir+"/berth.toml").want(t, 1, want)
	}
}

func TestRunSendsFiles(t *testing.T) {
	t.Parallel()
	term, path := terminal{t, []string{"BERTH_URL=" + sharedServer(t).url}}, filepath.Join(t.TempDir(), "a, é.csv")
	tb.Check(t, os.WriteFile(path, []byte("month;sales"), 0o644))
	mark := unique()
	tb.Contains(t, "the answer", term.run("", "run", "--cli", "claude", "--file", path, "SHELL cat uploads/* # "+mark).want(t, 0).stdout, "month;sales")
	tb.Equal(t, "the agent is told", scriptedModel.Last(mark).Has("uploads/a, é.csv"), true)
	term.run("", "run", "--file", path+"x", "hi").want(t, 1, "no such file")
	term.run("", "run", "--file", filepath.Dir(path), "hi").want(t, 1, "is a directory")
	term.run("", "run", "--file", "/proc/self/mem", "hi").want(t, 1, "cannot send /proc/self/mem")
	term.run("", "run", "--file", path, "--file", path, "hi").want(t, 1, "two files")
}
