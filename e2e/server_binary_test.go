package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	tb "github.com/berth/berth/internal/testbed"
)

var (
	binaryData string // the directory of a server that has started once
	noManagers string // a directory of package managers that fail at once
)

// withRegistries is the setting of a binary that needs the machine's registries. To ask for them is most of the cost of a start.
var withRegistries = "PATH=" + os.Getenv("PATH")

// environ is what berth runs with: made-up keys. Later entries win.
func environ(extra ...string) []string {
	return slices.Concat(tb.Environ(), []string{
		"PATH=" + noManagers + ":" + os.Getenv("PATH"),
		"BERTH_TOKEN=" + adminKey, "UNRELATED=" + unrelated, "GORACE=atexit_sleep_ms=0", "BERTH_SHUTDOWN_GRACE=100ms",
		"BERTH_POOL_MEMORY=0", // Tests count processes and sandboxes. The pool's own tests have it on.
		"AGENT_TYPE=codex",    // which starts soonest
		"OPENAI_API_KEY=" + openAIKey, "OPENAI_BASE_URL=" + scriptedModel.URL + "/v1",
		"GEMINI_API_KEY=" + googleKey, "GOOGLE_GEMINI_BASE_URL=" + scriptedModel.URL,
		"ANTHROPIC_API_KEY=" + anthropicKey, "ANTHROPIC_BASE_URL=" + scriptedModel.URL,
	}, extra)
}

// needBinary skips, in a short run, a test that starts the real CLIs or a binary that installs them.
func needBinary(t *testing.T) { tb.NotQuick(t, "it needs the real CLIs") }

// prepareBinary installs the CLIs, and makes binaryData.
func prepareBinary() error {
	if testing.Short() {
		return nil
	}
	dir, err1 := tb.SharedDir()
	binary, err2 := tb.BuildBinary()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	binaryData, noManagers = filepath.Join(dir, "data"), dir
	for _, name := range []string{"npm", "python3", "go"} {
		if err := os.Symlink("/bin/false", filepath.Join(noManagers, name)); err != nil {
			return err
		}
	}
	for _, args := range [][]string{{"install"}, {"chats", "--data-dir", binaryData}} {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = dir, environ(withRegistries)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
	}
	return nil
}

// exec runs "berth serve", and returns its URL.
func (s *server) exec(t *testing.T, listen string, env []string) (url string) {
	t.Helper()
	log := tb.Must(os.OpenFile(s.logFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))(t)
	defer log.Close()
	binary := tb.RaceBinary
	if s.unwatched {
		binary = tb.Binary
	}
	args := slices.Concat(s.wrapper, []string{binary(t), "serve", "--data-dir", s.dir, "--listen", listen, "--peer-listen", "127.0.0.1:0"}, s.args)
	s.cmd = exec.Command(args[0], args[1:]...)
	s.cmd.Dir, s.cmd.Env, s.cmd.Stderr = filepath.Dir(s.dir), env, log
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	tb.Must(s.cmd.StdinPipe())(t) // which never closes
	stdout := tb.Must(s.cmd.StdoutPipe())(t)
	tb.Check(t, s.cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the server did not start: %v\n%s", s.cmd.Wait(), s.log())
	}
	return strings.TrimSpace(strings.TrimPrefix(line, "berth is listening on "))
}

// kill is for a binary.
func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

// onSmallDisk starts a binary whose data directory has room for little.
func onSmallDisk(t *testing.T) *server {
	s := newBinary(t, onSQLite)
	s.dir = s.moveToSmallDisk(t).Dir + "/data"
	return s
}

// ordinaryUsersServer is newBinary for one that does not run as root.
func ordinaryUsersServer(t *testing.T) *server {
	if needBinary(t); os.Geteuid() != 0 {
		return newBinary(t)
	}
	home := tb.Must(ordinaryHome())(t)
	s := &server{dir: filepath.Join(tb.TempDir(t), "data"), user: tb.Nobody}
	tb.Check(t, os.Chown(filepath.Dir(s.dir), int(tb.Nobody.Uid), int(tb.Nobody.Gid)))
	return s.launch(t, "HOME="+home, "BERTH_CACHE_DIR="+home+"/cache", "PATH="+home+"/bin:/usr/bin")
}

// ordinaryHome returns that user's home, with copies of root's Node and CLIs, which may be out of its reach.
var ordinaryHome = sync.OnceValues(func() (string, error) {
	const furnish = `cd "$0"; mkdir bin cache; cp -a "$1"/clis cache; install "$(node -p process.execPath)" bin/node; ln -s /bin/false bin/npm; chown -Rh 65534:65534 .`
	home, err := tb.SharedDir()
	if err != nil {
		return "", err
	}
	return home, exec.Command("sh", "-ec", furnish, home, tb.CacheDir()).Run()
})
